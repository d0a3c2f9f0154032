"""Decode with PyAV: seek to the key frame before a frame, and decode on from there.

PyAV knows no frame numbers. A number over the frame rate would be wrong where the rate varies, so the key
frames are numbered by reading the packets first, which needs no decoding.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import dropwhile, groupby
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

MOST_REORDERED = 32  # a frame's packet comes at most so many places after its turn


class KeyFrame(NamedTuple):
    number: int
    seek_to: int
    identity: int


def decode(path: str, numbers: list[int], size: int) -> Any:
    clip, scaler = np.empty((len(numbers), size, size, 3), np.uint8), VideoReformatter()
    with av.open(path, metadata_errors="replace") as container:
        for place, frame in enumerate(_frames_at(container, numbers)):
            pixels = scaler.reformat(frame, size, size, "rgb24", threads=1).to_ndarray()
            clip[place] = np.rot90(pixels, round(frame.rotation / 90))
    return clip


def _frames_at(container: Any, numbers: list[int]) -> Iterator[Any]:
    stream = container.streams.best("video")
    stream.thread_count = 1
    keys = _key_frames(container, stream, numbers[-1])

    def key_before(number: int) -> KeyFrame:
        return keys[bisect_right(keys, number, key=lambda key: key.number) - 1]

    for key, wanted in groupby(numbers, key_before):
        frames = enumerate(_frames_from(container, stream, key), key.number)
        for number in wanted:
            frame = next((frame for own, frame in frames if own == number), None)
            if frame is None:
                raise ValueError(f"it ends before frame {number}")
            yield frame


def _key_frames(container: Any, stream: Any, last: int) -> list[KeyFrame]:
    """Return the key frames up to a little after frame `last`."""
    keys, shown = list[tuple[int, int, int]](), list[int]()
    for packet in (packet for packet in container.demux(stream) if packet.size):
        time = packet.dts if packet.pts is None else packet.pts
        if packet.is_keyframe:
            keys.append((time, time if packet.dts is None else packet.dts, _identity(packet)))
        # An edit may hide a file's first frames, and those before the first key frame cannot be decoded.
        if keys and time >= keys[0][0] and not packet.is_discard:
            shown.append(time)
        if len(shown) > last + MOST_REORDERED:
            break
    shown.sort()
    return [KeyFrame(bisect_left(shown, time), *rest) for time, *rest in keys]


def _frames_from(container: Any, stream: Any, key: KeyFrame) -> Iterator[Any]:
    """Yield the frames from a key frame on. A seek may land earlier, and AVI gives its frames no times."""
    container.seek(key.seek_to, stream=stream)
    packets = dropwhile(lambda packet: _identity(packet) != key.identity, container.demux(stream))
    frames = (frame for packet in packets for frame in packet.decode())
    return dropwhile(lambda frame: not frame.key_frame, frames) if key.number else frames


def _identity(packet: Any) -> int:
    return int((packet.pts or 0) if packet.pos is None else packet.pos)
