"""Do the shared transform's work with torchvision's usual transforms, as most training scripts do."""

from typing import Any

from torchvision.transforms import functional

from .transform import SharedTransform


class TorchvisionTransform(SharedTransform):
    """Its `decode` gives a Pillow image, as `open_image` does."""

    def pixels_of(self, image: bytes, flipped: bool) -> tuple[Any, tuple[int, int]]:
        opened = self.decode(image, self.white, self.are_plain_jpegs)
        picture = opened.convert("RGB")  # a copy, as ImageFolder makes one
        original = picture.size
        if self.size and (part := self.choose(image, *original)):
            left, top, right, bottom = part
            picture = functional.resized_crop(picture, top, left, bottom - top, right - left, [self.size] * 2)
        elif self.size:
            picture = functional.resize(picture, [self.size] * 2)
        if flipped:
            picture = functional.hflip(picture)
        if self.yields_bytes:
            return functional.pil_to_tensor(picture).numpy(), original
        pixels = functional.normalize(
            functional.to_tensor(picture), self.normaliser.mean, self.normaliser.std
        )
        return pixels.numpy(), original
