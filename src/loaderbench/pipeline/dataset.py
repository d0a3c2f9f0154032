"""Read image files where they lie."""

from typing import Any


def read_file(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # a Path and a buffer would double a small file's cost
        return file.readall()


class ImageDataset:
    """Gives what the transform makes of each of `files`, which are pairs of a path and a target."""

    def __init__(self, files: Any, transform: Any, read: Any = read_file) -> None:
        self.files, self.transform, self.read = files, transform, read

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        return self.decode(self.fetch(index))

    def fetch(self, index: int) -> Any:
        path, target = self.files[index]
        return path, self.read(path), target

    def decode(self, fetched: Any) -> Any:
        path, content, target = fetched
        try:
            return self.transform(content, target)
        except OSError as error:  # Pillow does not know the file's name
            raise OSError(f"{path} cannot be decoded: {error}") from error
