"""Say what to change for speed, in this order: nothing, workers and cores, the dearest stage."""

import math
import shlex

from loaderbench.check.facts import ImageSize
from loaderbench.check.observations import COLLATING, DECODING, OVERHEAD, OWN_CODE, READING, Trait
from loaderbench.check.report import Timing, count
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.timing import is_fed, overhead_of, step_ms
from loaderbench.check.rules.usage import Usage, batch_size
from loaderbench.system.limits import usable_cores


def advice_for(case: Case, timing: Timing) -> str:
    if is_fed(timing):
        return "The loader is not the bottleneck, so there is nothing to do."
    if overhead_of(timing) > 2 / 3:
        return "A sample costs less than watching it does, so there is little to gain in the data set."
    stages = {stage: ms for stage, ms in timing.sample_ms.items() if stage != OVERHEAD}
    workers, is_enough = _workers(case.usage, timing, stages)
    parts = [
        "If training needs more speed, start here." * (timing.wait_share is None),
        workers,
        "" if is_enough else _dearest_stage(case, timing, stages),
    ]
    return " ".join(filter(None, parts))


def _workers(usage: Usage, timing: Timing, stages: dict[str, float]) -> tuple[str, bool]:
    """Return what to do about workers and cores, and whether that ends the waiting."""
    workers, step = usage.loader.workers, step_ms(usage) if timing.wait_share is not None else None
    cores = max(1, usable_cores() // usage.ranks)
    setting = "dataloader_num_workers" if usage.declares(Trait.TRAINER) else "num_workers"
    # A worker that waits for a read leaves its core to another.
    reading = stages.get(READING, 0) / (sum(stages.values()) or 1)
    most = min(4 * cores, round(cores / (1 - reading + 1e-9))) if reading > 0.5 else cores
    needed = math.ceil(sum(stages.values()) / step) if step else None
    if usage.declares(Trait.WRAPPED):
        return "", False
    if needed and workers < needed <= most:
        return f"Set `{setting}={needed}`, which would keep up with the step.", True
    parts = []
    if workers < most:
        parts.append(f"Set `{setting}={most}`: each rank has {count(cores, 'core')} to use.")
    if needed and needed > most:
        parts.append(
            f"To keep up, a rank would need about {needed:,} workers with a core each, and has {cores}."
        )
    return " ".join(parts), False


def _dearest_stage(case: Case, timing: Timing, stages: dict[str, float]) -> str:
    dearest, root = next(iter(stages), OWN_CODE), case.usage.loader.root
    share = stages.get(dearest, 0) / (sum(stages.values()) or 1)
    cause = f"The largest part of a sample's time, {share:.0%}, goes to {dearest}."
    if root and (dearest == DECODING or dearest.endswith(("Resize", "ResizedCrop"))):
        return (
            f"{cause} Measure other decoders, and smaller copies of the "
            f"images:\n{_command(case, timing, root)}"
        )
    cures = {
        READING: "Keep more reads in flight, or use a local disk.",
        DECODING: "Store the data at the size that training uses. For images, see `loaderbench advise`.",
        COLLATING: "Keep the samples small, such as uint8, and convert the batch on the GPU.",
        OWN_CODE: "Do that work once, ahead of training.",
    }
    return f"{cause} {cures.get(dearest, 'Make it cheaper, apply it after the crop, or move it to the GPU.')}"


def _command(case: Case, timing: Timing, root: str) -> str:
    words = ["loaderbench", "advise", root, "--batch-size", str(batch_size(case.usage.epochs[0]))]
    if size := case.fact(ImageSize):
        words += ["--size", str(max(size))]
    if timing.wait_share is not None and (step := step_ms(case.usage)):
        words += ["--consumer", f"{max(step, 0.001):.3f}"]
    return shlex.join(words)
