"""Decode with TorchCodec, and resize with torch."""

from typing import Any

from torch.nn.functional import interpolate
from torchcodec.decoders import decode_jpeg, decode_png, decode_webp

BY_FIRST_BYTE = {0xFF: decode_jpeg, 0x89: decode_png, ord("R"): decode_webp}


def decode_stored(content: bytes, side: int | None, choose: Any, flipped: bool) -> Any:
    content = bytes(content)
    pixels = BY_FIRST_BYTE[content[0]](content)
    size = pixels.shape[:0:-1]
    if side:
        left, top, right, bottom = choose(*size) or (0, 0, *size)
        part = pixels[None, :, top:bottom, left:right]
        [pixels] = interpolate(part, (side, side), mode="bilinear", antialias=True)
    return pixels.numpy()[..., ::-1] if flipped else pixels.numpy(), (size[0], size[1])


def decode(content: bytes, side: int | None, choose: Any, flipped: bool, white: Any, is_plain: bool) -> Any:
    if is_plain:
        return decode_stored(content, side, choose, flipped)
    from .fallback import JPEGS, PNG_MODES, WithFallback

    modes = JPEGS | {"PNG": PNG_MODES, "WEBP": ("RGB", "RGBA")}
    return WithFallback(decode_stored, modes, applies_exif=True)(content, side, choose, flipped, white)
