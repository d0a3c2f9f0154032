"""Small videos for the tests, sound and damaged."""

from fractions import Fraction

import av
import numpy as np

from loaderbench.config.videos import NumberedVideoSettings
from loaderbench.workloads.video.data import numbered

SMALL = {"kind": "numbered_videos", "height": 108, "length": 100, "keyframe_interval": 20}


def write_video(path, number=0, **settings):
    """Write a video whose frames show their numbers. Its container follows from the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    settings = NumberedVideoSettings(**SMALL | {"frames": 1, "container": path.suffix[1:].lower()} | settings)
    numbered.generate(settings, f"{number}{path.suffix}", path)
    return path


def number_in(picture):
    """Read the number that is drawn along the top of an upright frame."""
    height, width, _ = picture.shape
    middles = ((bit + 0.5) * width / numbered.BITS * 187 / 192 for bit in range(numbered.BITS))
    return sum(int(picture[height // 12, int(x), 1] > 128) << bit for bit, x in enumerate(middles))


def remux(source, path, shift=0, **options):
    """Copy a video's packets. A negative shift makes an MP4 hide so many frames, as a trim does."""
    with av.open(str(source)) as old, av.open(str(path), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in (packet for packet in old.demux() if packet.size):
            ticks = round(Fraction(shift, 30) / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
            new.mux(packet)
    return path


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    return path


def write_sound(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    return path
