"""Say why a run saw no loader or did not finish, and whether running it again can help."""

import re

from loaderbench.check.guard.protection import Protection
from loaderbench.check.rules.samples import shared_memory
from loaderbench.check.settings import CheckSettings
from loaderbench.check.supervisor import ObservedRun
from loaderbench.check.watchdog import BUSY_PATIENCE

NO_LOADER = (
    "No loader was seen. In a script, the check sees torch's DataLoader and a function `get_batch` once they "
    "have given two batches, unless the script is put in the background. For any other loader, name a "
    "function that returns it: `loaderbench check FILE.py:FUNCTION`."
)
NO_BATCH = "No loader was seen: what the function returned gave no batches."
# A script raises these when it counts its batches, or uses what a later step would have set.
SHORT_EPOCH_ERRORS = re.compile(
    r"^(\[\w+\]: )?(\w+: generator raised )?"
    r"(StopIteration|AssertionError|IndexError|ZeroDivisionError|NameError|UnboundLocalError)\b",
    re.MULTILINE,
)
UNSEEN_FILE = re.compile("Permission denied|readonly database|os error 13|No such file")


def _was_cut(run: ObservedRun) -> bool:
    return any(one.was_cut for one in run.seen.passes)


def failed_by_the_cut(run: ObservedRun) -> bool:
    """Tell whether the script's error is one that a short epoch causes, or names a whole epoch's size."""
    if run.ending != "failed" or not _was_cut(run):
        return False
    error = run.first_error or run.output
    plans = [one.plan for one in run.seen.passes if one.was_cut and one.plan]
    sizes = {str(size) for plan in plans for size in (len(plan.indexes), len(plan.batch_sizes), plan.size)}
    last_line = error.strip().rpartition("\n")[2]
    return bool(SHORT_EPOCH_ERRORS.search(error) or sizes & set(re.findall(r"\b\d+\b", last_line)))


def _hint(run: ObservedRun, settings: CheckSettings) -> str:
    error = run.first_error or run.output
    if "No module named 'torch'" in error:
        return "That Python has no torch. Activate your training environment, or name it with --python."
    if "insufficient shared memory" in error + run.output or "out of shared memory" in error:
        return f"The workers' batches do not fit into /dev/shm. {shared_memory.FIX}"
    if run.refusals:  # the report lists them next
        return ""
    if settings.protection < Protection.INTERCEPTION and UNSEEN_FILE.search(error):
        return (
            "On this kernel, some native code cannot follow the script's writes into the shadow. If that is "
            "the cause, have the script write to a new, empty folder, and name that one with --writable."
        )
    if _was_cut(run) and not settings.is_factory and not failed_by_the_cut(run):
        return "If this happens only under the check, which ends each epoch early, add --uncut."
    return ""


def _last_output(run: ObservedRun) -> str:
    if not run.output:
        return "It printed nothing. What it sends to a log file is discarded, so let it print."
    return f"Its last output:\n\n{run.output}"


def describe_failure(run: ObservedRun, settings: CheckSettings, has_loaders: bool) -> str | None:
    subject = "The function" if settings.is_factory else "The script"
    if "torch" in run.seen.obstacles:
        return run.seen.obstacles["torch"]
    if run.ending == "hung":
        return f"{subject} hung: no batch came {run.detail}\n\nIf it only needs longer, raise --timeout."
    if run.ending == "no batch":
        limit_s = BUSY_PATIENCE * settings.timeout_s
        parts = [
            f"{subject} ran for {limit_s:.0f} s without a batch from a DataLoader, and was stopped.",
            run.detail,
            _last_output(run),
            "If it only needs longer, raise --timeout.",
        ]
    elif run.ending == "failed":
        cause = f"Its first error:\n\n{run.first_error}" if run.first_error else _last_output(run)
        parts = [f"{subject} failed with {run.detail}. {cause}", _hint(run, settings)]
    elif has_loaders:
        return None
    else:
        parts = [NO_BATCH if settings.is_factory else NO_LOADER, _last_output(run)]
    return "\n\n".join(filter(None, parts))
