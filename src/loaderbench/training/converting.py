"""Have a library write the user's files in its format. Run as a module, this is the writer's process."""

import os
import pickle
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..api import Library, Sample
from ..samples import as_arrays
from .file_list import ABOUT, FOLDER, FileList


class ListedSamples:
    """Gives the listed files in a fixed random order, since a stream shuffles only near the stored one."""

    def __init__(self, files: FileList) -> None:
        self._files, self._order = files, random.Random(0).sample(range(len(files)), len(files))
        self.task, self.image_bytes = ABOUT["task"], ABOUT["training_bytes"]
        self.white, self.are_plain_jpegs = ABOUT["white"], ABOUT["are_plain_jpegs"]

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, id: int) -> Sample:
        from ..pipeline.images import open_image

        path, target = self._files[self._order[id]]
        image = self._files.read(path)
        try:
            size = open_image(image, self.white, self.are_plain_jpegs).size
        except OSError as error:
            raise OSError(f"{path} is damaged. `loaderbench export` leaves such files out.") from error
        return Sample(int(id), image, *size, as_arrays(target) if isinstance(target, dict) else target)


def convert(library: Library, files: FileList, folder: Path) -> None:
    """Write in a process of its own: a writer may start threads, which a later fork would not survive."""
    search_path = os.pathsep.join([str(FOLDER.parents[1]), *sys.path])
    work = pickle.dumps((library, files, folder.absolute()))
    command = [sys.executable, "-m", __name__]
    with tempfile.TemporaryDirectory() as private:  # one writer empties the folder `data` in TMPDIR
        variables = {"PYTHONPATH": search_path, "TMPDIR": private, "RANK": "0", "WORLD_SIZE": "1"}
        subprocess.run(command, input=work, env=os.environ | variables, check=True)


if __name__ == "__main__":
    adapter, listed, destination = pickle.load(sys.stdin.buffer)
    adapter.load()
    adapter.write(ListedSamples(listed), destination)
