"""Encode frames into a file, and re-encode a video with more key frames or fewer pixels."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from loaderbench.config.videos import ClipSettings
from loaderbench.workloads.video.data.examining import EXACT, VideoFacts, frames_of, upright_pixels
from loaderbench.workloads.video.data.guard import note_progress

# Each encoder at a quick preset that keeps its usual reordering of frames, with key frames only where asked.
ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast", "crf": "23", "x264-params": "scenecut=0"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": "scenecut=0:log-level=none:pools=none"}),
    "vp9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "32", "b": "0"}),
    "av1": ("libsvtav1", {"preset": "11", "svtav1-params": "lp=1"}),
    "mpeg4": ("mpeg4", {"qmax": "5", "bf": "2"}),
}
FRAMES_FOR_LOSS = 16


def encode(
    path: Path, frames: Iterable[Any], codec: str, rate: Fraction, keyframe_interval: int, rotation: int = 0
) -> None:
    """Write frames whose `pts` count in steps of 1 / rate. The first gives their size and colours."""
    remaining, (encoder, options) = iter(frames), ENCODERS[codec]
    first = next(remaining)
    with av.open(str(path.absolute()), "w") as container:
        stream: Any = container.add_stream(encoder, rate, options=dict(options))
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, "yuv420p"
        stream.gop_size, stream.thread_count = keyframe_interval, 1
        stream.colorspace, stream.color_range = first.colorspace, first.color_range
        if rotation:
            stream.set_display_rotation(rotation)
        with _keeping_priority():
            container.start_encoding()
        for frame in chain([first], remaining):
            note_progress()
            frame.time_base, frame.pict_type = 1 / rate, av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@contextmanager
def _keeping_priority() -> Iterator[None]:
    """Undo what AV1's encoder does as root: it makes all our threads real-time, which starves all else."""
    policy, parameters = os.sched_getscheduler(0), os.sched_getparam(0)
    yield
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            if os.sched_getscheduler(int(thread.name)) in (os.SCHED_FIFO, os.SCHED_RR):
                os.sched_setscheduler(int(thread.name), policy, parameters)


def in_stored_colours(
    scaler: VideoReformatter, frame: Any, size: tuple[int, int], colours: str = "bt601"
) -> Any:
    return scaler.reformat(
        frame,
        *size,
        "yuv420p",
        dst_colorspace=Colorspace.ITU709 if colours == "bt709" else Colorspace.ITU601,
        dst_color_range=ColorRange.JPEG if colours == "full_range" else ColorRange.MPEG,
        interpolation=EXACT,
        threads=1,
    )


def reencode(source: Path, facts: VideoFacts, path: Path, settings: ClipSettings) -> float:
    """Store every frame as H.264 at a constant rate. Return the mean squared error at the clips' size."""
    scale = min(1, (settings.store_size or min(facts.size)) / min(facts.size))
    width, height = (2 * round(side * scale / 2) for side in facts.size)
    size = (height, width) if facts.rotation % 180 else (width, height)
    step, originals = (
        max(1, facts.frames // FRAMES_FOR_LOSS) | 1,
        [],
    )  # an odd step also meets other frames than keys
    storing, comparing = VideoReformatter(), VideoReformatter()

    def frames() -> Iterator[Any]:
        for number, frame in enumerate(frames_of(source)):
            if number % step == 0:
                originals.append(upright_pixels(comparing, frame, settings.clip.size))
            stored = in_stored_colours(storing, frame, size)
            stored.pts = number
            yield stored

    rate = Fraction(facts.frames / facts.seconds if facts.seconds else 1).limit_denominator(1001)
    interval = settings.store_keyframe_interval or facts.keyframe_interval
    encode(path, frames(), "h264", rate, interval, facts.rotation)
    copies = (
        upright_pixels(comparing, frame, settings.clip.size)
        for frame in islice(frames_of(path), 0, None, step)
    )
    errors = [
        np.square(copy.astype(float) - original).mean()
        for copy, original in zip(copies, originals, strict=True)
    ]
    return float(np.mean(errors))
