"""Decode with TorchCodec, and resize with torch."""

from typing import Any

from torch.nn.functional import interpolate
from torchcodec.decoders import decode_jpeg


def decode(content: bytes, side: int | None, choose: Any, flipped: bool, white: float | None) -> Any:
    size = (pixels := decode_jpeg(bytes(content))).shape[:0:-1]
    if side:
        left, top, right, bottom = choose(*size) or (0, 0, *size)
        part = pixels[None, :, top:bottom, left:right]
        [pixels] = interpolate(part, (side, side), mode="bilinear", antialias=True)
    return pixels.numpy()[..., ::-1] if flipped else pixels.numpy(), (size[0], size[1])
