"""A rough estimate of how long a run will take, for a dry run."""

from loaderbench.datasets.workload import Size
from loaderbench.harness.timing.slicing import ADDED_SHARE
from loaderbench.jobs.rules.measure import policy_of
from loaderbench.plan.pending import Pending
from loaderbench.plan.plan import Plan, PlannedCell

# Rounded from the reference results, which two cores measured.
SECONDS_PER_JOB = 3.0  # starting processes, warming up and checking
SECONDS_PER_SAMPLE, SECONDS_PER_BYTE = 0.0003, 4e-8
SECONDS_PER_REMOTE_SAMPLE, SECONDS_PER_TRAINED_SAMPLE = 0.003, 0.01
SECONDS_PER_ENVIRONMENT = 25.0
SECONDS_PER_TRIALS, TRIAL_EPOCHS = 6.0, 6  # those of a cell's guarantees


def estimate_seconds(plan: Plan, pending: Pending, sizes: dict[str, Size], environments: int) -> float:
    """Estimate the time of the pending records, of all other jobs, and of building environments."""
    timed = (plan.by_record[key][0] for key in pending.records)
    loading = sum(_loading_seconds(plan, planned, sizes[planned.cell.dataset]) for planned in timed)
    figures = len(plan.figures) if pending.records else 0
    jobs = len(pending.data) + len(pending.records) + len(pending.ceilings) + figures
    return loading + SECONDS_PER_JOB * jobs + SECONDS_PER_ENVIRONMENT * environments


def _loading_seconds(plan: Plan, planned: PlannedCell, size: Size) -> float:
    cell = planned.cell
    if not plan.config.datasets[cell.dataset].workload.is_raced:
        return SECONDS_PER_TRIALS + TRIAL_EPOCHS * SECONDS_PER_SAMPLE * size.count
    per_sample = SECONDS_PER_SAMPLE
    if cell.consumer == "model":
        per_sample += SECONDS_PER_TRAINED_SAMPLE
    if plan.config.storage[cell.storage].kind != "local":
        per_sample += SECONDS_PER_REMOTE_SAMPLE
    seconds = cell.epochs * (per_sample * size.count + SECONDS_PER_BYTE * size.image_bytes)
    seconds = min(seconds, cell.max_seconds or seconds)
    policy = policy_of(plan, planned)
    seconds = max(policy.passes * seconds, policy.min_timed_s)
    return seconds * (1 + ADDED_SHARE) if policy.may_slice else seconds
