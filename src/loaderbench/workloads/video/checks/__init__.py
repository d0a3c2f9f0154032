"""Check that the sampled clips hold the frames that were asked for, upright and in their colours."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from loaderbench.api import Clip
from loaderbench.harness.checks import WorkloadChecks
from loaderbench.harness.checks.findings import Findings
from loaderbench.harness.checks.labels import wrong_labels
from loaderbench.worker.task import MeasureTask, RankReport, SampledImage
from loaderbench.workloads.video.checks.frames import FrameFault, Truth, Verdict, judge
from loaderbench.workloads.video.stored import NOTE, StoredVideo, StoredVideos

SEARCHED_FRAMES = 500  # before a clip and after it
FEWEST_TOLD, TOO_STILL = 8, "the scenes are so still that a frame off would not show"
IN_BRIEF = {
    FrameFault.TURNED: "turned",
    FrameFault.SWAPPED_CHANNELS: "swapped colours",
    FrameFault.COLOURS: "wrong colours",
}
STARTS_TRIED = 2  # a loader may ask for the next epoch's clip before this one's arrives


class JudgedFrame(NamedTuple):
    video: StoredVideo
    number: int
    verdict: Verdict


def check(task: MeasureTask, stored: StoredVideos, reports: list[RankReport], found: Findings) -> None:
    found.faults += wrong_labels(stored, reports)
    clip = task.step(Clip)
    assert clip
    expected = (clip.frames, 3, clip.size, clip.size)
    if wrong := {shape for report in reports for shape in report.shapes if shape != expected}:
        found.faults.append(f"the clips have the wrong shape: {wrong.pop()}, not {expected}")
        return
    delivered = sum(len(delivery.ids) for report in reports for delivery in report.deliveries.values())
    asked = sum(len(report.notes) // NOTE.size for report in reports)
    if asked < delivered:
        found.faults.append(f"{delivered:,} clips came, but the transform chose frames for only {asked:,}")
        return
    frames = [frame for report in reports for frame in _judged_frames(clip, stored, report)]
    by_fault = defaultdict(list)
    for frame in frames:
        if frame.verdict.fault:
            by_fault[frame.verdict.fault].append(frame)
    for fault in sorted(by_fault, key=lambda fault: -len(by_fault[fault]))[:2]:
        found.faults.append(_describe(fault, by_fault[fault], len(frames)))
        percent = math.ceil(100 * len(by_fault[fault]) / len(frames))
        found.fault_in_brief = found.fault_in_brief or f"{percent}% {IN_BRIEF.get(fault, 'wrong frames')}"
    if not by_fault and sum(frame.verdict.is_told for frame in frames) < FEWEST_TOLD:
        found.unchecked.append("frames")
        found.remark = TOO_STILL


def _judged_frames(clip: Clip, stored: StoredVideos, report: RankReport) -> Iterator[JudgedFrame]:
    notes = defaultdict(list)
    for when, id, start in NOTE.iter_unpack(report.notes[: len(report.notes) // NOTE.size * NOTE.size]):
        notes[id].append((when, start))
    for sampled in report.images:
        starts = [start for when, start in notes[sampled.id] if when <= sampled.arrived]
        video = stored.video_of(sampled.id)
        if not starts:
            yield from [JudgedFrame(video, 0, Verdict(FrameFault.UNKNOWN))] * clip.frames
            continue
        latest, *earlier = starts[::-1][:STARTS_TRIED]
        frames = _judge_clip(clip, stored, sampled, latest)
        if any(frame.verdict.fault for frame in frames):
            others = (_judge_clip(clip, stored, sampled, start) for start in earlier)
            frames = next((other for other in others if all(one.verdict.is_told for one in other)), frames)
        yield from frames


def _judge_clip(clip: Clip, stored: StoredVideos, sampled: SampledImage, start: int) -> list[JudgedFrame]:
    video = stored.video_of(sampled.id)
    delivered = np.frombuffer(sampled.pixels, np.uint8).reshape(sampled.shape)
    around = range(max(0, start - SEARCHED_FRAMES), min(video.frames, start + clip.span + SEARCHED_FRAMES))
    truth, numbers = Truth(stored.truth(video, around)), range(start, start + clip.span, clip.stride)
    return [
        JudgedFrame(video, number, judge(frame, truth, number - around.start))
        for number, frame in zip(numbers, delivered, strict=True)
    ]


def _describe(fault: FrameFault, frames: list[JudgedFrame], sampled: int) -> str:
    """Count the frames with a fault, and give the worst of them."""
    video, number, verdict = max(frames, key=lambda frame: abs(frame.verdict.amount))
    example = f"frame {number:,} of {video.name} ({video.encoding})"
    if fault == FrameFault.OTHER_FRAME:
        example = f"by up to {abs(verdict.amount):,}: for {example} came frame {number + verdict.amount:,}"
    elif fault == FrameFault.COLOURS:
        example = f"by up to {verdict.amount} of 255 levels, in {example}"
    else:
        example = f"such as {example}"
    return f"{len(frames):,} of {sampled:,} sampled frames {fault}, {example}"


CHECKS: WorkloadChecks = check
