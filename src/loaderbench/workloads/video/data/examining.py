"""Tell what a video file holds and whether it is sound, and decode it from the start."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter
from PIL import Image

from loaderbench.datasets.trees import LFS_POINTER, LFS_REASON
from loaderbench.workloads.video.data.guard import UnreadableVideo, note_progress
from loaderbench.workloads.video.stored import SIDE

# By FFmpeg's first name for each. Others are refused, since a playlist could make it open any address.
CONTAINERS = {
    **{"mov": "MP4", "matroska": "Matroska", "avi": "AVI", "mpegts": "MPEG-TS", "mpeg": "MPEG-PS"},
    **{"flv": "FLV", "asf": "ASF", "ogg": "Ogg"},
}
CODECS = {"h264": "H.264", "mpeg4": "MPEG-4", "mpeg2video": "MPEG-2", "mpeg1video": "MPEG-1"}
MATRICES = {1: "BT.709", 9: "BT.2020"}  # by FFmpeg's numbers; BT.601 goes without saying
LONGEST_MISSING_END_S = 0.5
EXACT = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class VideoFacts(NamedTuple):
    codec: str
    container: str
    size: tuple[int, int]  # in pixels, once it is upright
    frames: int
    seconds: float
    keyframe_interval: int  # the mean
    has_variable_rate: bool
    rotation: int
    colours: tuple[str, ...]  # the ways in which they are not stored as usual
    bytes: int

    @property
    def encoding(self) -> str:
        """Name all that a decoder may get wrong. Videos that agree in this are taken to be alike."""
        traits = ["variable rate"] * self.has_variable_rate + ["rotated"] * bool(self.rotation)
        return ", ".join([f"{self.codec} in {self.container}", *traits, *self.colours])


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Yield a file's video stream. It decodes in one thread, since each core has a file of its own."""
    try:
        options = {"format_whitelist": ",".join(CONTAINERS)}
        container = av.open(str(path.absolute()), options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError):
        raise UnreadableVideo(_why_unopened(path)) from None
    with container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.disposition & av.stream.Disposition.attached_pic:
            raise UnreadableVideo("it has only sound" if container.streams.audio else "it has no pictures")
        if stream.codec_context is None:
            raise UnreadableVideo("FFmpeg has no decoder for its pictures")
        stream.thread_count = 1
        yield stream


def packets_of(stream: Any, *, with_sound: bool = False) -> Iterator[Any]:
    try:
        for packet in stream.container.demux(*([] if with_sound else [stream])):
            note_progress()
            if packet.is_corrupt and packet.stream == stream:
                raise UnreadableVideo("it is cut off or damaged: a frame's data is incomplete")
            yield packet
    except av.FFmpegError as error:
        raise UnreadableVideo(f"it is cut off or damaged: {error.strerror}") from None


def frames_of(path: Path) -> Iterator[Any]:
    """Yield the frames as decoding from the start shows them. This defines their numbers."""
    number = 0
    with opened(path) as stream:
        for packet in packets_of(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError as error:
                raise UnreadableVideo(f"it is damaged near frame {number:,}: {error.strerror}") from None
            for frame in frames:
                if frame.is_corrupt:  # each decoder would patch it up in its own way
                    raise UnreadableVideo(f"it is damaged at frame {number:,}")
                number += 1
                yield frame


def examine(path: Path) -> VideoFacts:
    """Read a file's packets and decode its first frame. That finds a missing end, but not all damage."""
    first = next(frames_of(path), None)
    if first is None:
        raise UnreadableVideo("it has no frame that can be decoded")
    with opened(path) as stream:
        times, key_frames = _scan(stream)
        codec, container = stream.codec_context.codec.canonical_name, stream.container.format.name
    step = (times[-1] - times[0]) / max(1, len(times) - 1)
    # If so, a frame's number cannot be worked out from its time. A clock's jitter does not count.
    has_variable_rate = np.abs(times - times[0] - step * np.arange(len(times))).max() > step / 2
    rotation = _rotation_of(first)
    return VideoFacts(
        codec=CODECS.get(codec, codec.upper()),
        container=CONTAINERS[container.partition(",")[0]],
        size=(first.height, first.width) if rotation % 180 else (first.width, first.height),
        frames=len(times),
        seconds=float(step * len(times)),
        keyframe_interval=round(len(times) / key_frames),
        has_variable_rate=bool(has_variable_rate),
        rotation=rotation,
        colours=_colours_of(first),
        bytes=path.stat().st_size,
    )


def _scan(stream: Any) -> tuple[Any, int]:
    """Return the sorted times of the frames in seconds, and how many of them are key frames."""
    container, ticks, key_frames, first_key, end = stream.container, array("q"), 0, 0, 0.0
    is_avi = container.format.name == "avi"  # which stores only the order of decoding
    for packet in packets_of(stream, with_sound=True):
        tick = packet.dts if is_avi or packet.pts is None else packet.pts
        if tick is None or not packet.size:
            continue
        end = max(end, float((tick + (packet.duration or 0)) * packet.time_base))
        if packet.stream == stream:
            first_key = first_key if key_frames else tick
            key_frames += packet.is_keyframe
            if key_frames and tick >= first_key and not packet.is_discard:
                ticks.append(tick)
    if not ticks:
        raise UnreadableVideo("it has no key frame")
    stated = (container.duration or 0) / av.time_base
    if is_avi:  # FFmpeg shortens the duration of one that is cut off, but not the count in its header
        stated = float(stream.frames * stream.time_base)
    if end + LONGEST_MISSING_END_S < stated:
        raise UnreadableVideo(f"it is cut off after {end:,.1f} of {stated:,.1f} s")
    return np.sort(ticks) * float(stream.time_base), key_frames


def _rotation_of(frame: Any) -> int:
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        is_mirrored = np.linalg.det(np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]) < 0
        if is_mirrored or frame.rotation % 90:
            raise UnreadableVideo("it is to be shown mirrored or tilted, and only quarter turns are read")
    return int(frame.rotation % 360)


def _colours_of(frame: Any) -> tuple[str, ...]:
    bits = frame.format.components[0].bits
    ways = [MATRICES.get(frame.colorspace), frame.color_range == ColorRange.JPEG and "full range"]
    return tuple(filter(None, [*ways, bits > 8 and f"{bits} bits"]))


def _why_unopened(path: Path) -> str:
    try:
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER))
    except FileNotFoundError:
        return "it is missing"
    except OSError as cause:
        return f"it cannot be read: {cause.strerror}"
    if start == LFS_POINTER:
        return LFS_REASON
    if start[4:8] == b"ftyp":
        return "it is cut off or damaged: its index is missing, as after a download or a recording broke off"
    return "it is damaged, or no video that is read here" if start else "it is empty"


def upright_pixels(scaler: VideoReformatter, frame: Any, side: int) -> Any:
    pixels = scaler.reformat(frame, side, side, "rgb24", interpolation=EXACT, threads=1).to_ndarray()
    return np.rot90(pixels, frame.rotation // 90)


def write_truth(path: Path, truth: Path) -> int:
    """Write a thumbnail of each frame, and return how many there are."""
    scaler, count = VideoReformatter(), 0
    with truth.open("wb") as file:
        for frame in frames_of(path):
            # The last step is Pillow's, since torch shrinks a delivered frame by the same filter.
            picture = Image.fromarray(upright_pixels(scaler, frame, 4 * SIDE))
            file.write(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes())
            count += 1
    return count
