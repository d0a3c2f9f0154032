"""Say why a library's process ended, in words that a user can act on."""

import re
import signal

from loaderbench.hints import either

MAX_CAUSE_LENGTH = 400
SIGNAL_NAMES = {number.value: number.name for number in signal.Signals}
OUT_OF_MEMORY = r"MemoryError|out of memory|(cannot|can't|unable to) allocate|bad_alloc"


def describe_exception(error: BaseException) -> str:
    # A DataLoader puts its worker's whole traceback in the message, with the cause last.
    lines = str(error).strip().splitlines() or [""]
    cause = lines[-1] if any("Traceback" in line for line in lines) else lines[0]
    if cause.endswith(":"):  # only a heading
        unindented = dict.fromkeys(line for line in lines if line[:1].strip())
        cause = " ".join(unindented)[-3 * MAX_CAUSE_LENGTH // 4 :]
    name = type(error).__name__
    if not cause.startswith(name):
        cause = f"{name}: {cause}".removesuffix(": ")
    return cause[:MAX_CAUSE_LENGTH]


def lower_memory_hint() -> str:
    return either("Lower `batch_size`, `workers` or the library's buffers", "Lower --batch-size")


def explain_failure(exception: str, status: int = 0, *, ran_out_of_memory: bool = False) -> str:
    """Give the cause of a failure and the next step, from a process's exception or else its exit status."""
    # Hints are chosen by what the library or the kernel said: the first pattern that matches gives one.
    cause = evidence = exception
    if not exception and status < 0:
        evidence = SIGNAL_NAMES.get(-status, f"signal {-status}")
        cause = f"killed by {evidence}"
    elif not exception:
        cause = f"exit status {status}"
    if ran_out_of_memory:
        cause = f"out of memory ({cause})"
    hints = {
        r"shared memory|\bshm\b|bus error|SIGBUS|</torch_": (
            "/dev/shm may be full. Enlarge it (`--shm-size` in Docker), or lower "
            + either("`batch_size` or `workers`", "--batch-size")
        ),
        r"too many open files|items of ancdata": "Raise the hard limit on open files (`ulimit -Hn`)",
        r"no space left|quota exceeded": "Free some space in the working folder or in TMPDIR",
        OUT_OF_MEMORY: lower_memory_hint(),
        r"SIGKILL|signal: Killed": f"Most often that is for lack of memory. {lower_memory_hint()}",
        r"SIGSEGV|SIGABRT|SIGFPE|segmentation fault|signal: Abort": (
            "That is a fault in native code. The log has the Python stack, for the library's authors"
        ),
        r"SIGILL|illegal instruction": "The library was built for another kind of CPU",
        r"error adding trust anchors": "The library reads only that file. Link it to your certificate bundle",
        r"exited unexpectedly": "A worker died, and the log may say why"
        + either(". `workers: [0]` runs without any", ""),
    }
    for pattern, hint in hints.items():
        if re.search(pattern, evidence, re.IGNORECASE) or (ran_out_of_memory and pattern == OUT_OF_MEMORY):
            return f"{cause.strip().rstrip('.')}. {hint}"
    return cause
