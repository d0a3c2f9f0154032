"""Run FFmpeg on a file in a process of its own, so that a file that hangs or crashes it costs only itself."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

import av

from loaderbench.errors import UserError
from loaderbench.system.proctree import cpu_seconds, die_with_parent

T = TypeVar("T")

# Of CPU time for one packet. Unlike the clock's, that does not run out on a busy or a suspended machine.
LONGEST_STEP_S = 20
POLL_S, IDLE_POLLS = 0.5, 120
_is_guarded = False


class UnreadableVideo(Exception):
    """One video cannot be used. The message says why."""


def note_progress() -> None:
    if _is_guarded:
        signal.setitimer(signal.ITIMER_PROF, LONGEST_STEP_S)  # whose signal ends the process


def guarded(work: Callable[[], T]) -> T | str:
    """Return what `work` returns, or the reason that its video cannot be used."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(work, sender))
    process.start()
    sender.close()
    if not _answers(receiver, process.pid or 0):
        process.kill()
        process.join()
        return f"it hangs FFmpeg or its disk, which did nothing for {IDLE_POLLS * POLL_S:g} s"
    try:
        answer: T | str | Exception = receiver.recv()
    except EOFError:
        process.join()
        return _cause_of_death(process.exitcode)
    process.join()
    if isinstance(answer, Exception):
        raise answer
    return answer


def _answers(receiver: Connection, pid: int) -> bool:
    """Wait while the process works. Polls are counted, and not seconds, so that a suspension does no harm."""
    idle_polls, cpu_s = 0, 0.0
    while not receiver.poll(POLL_S):
        before, cpu_s = cpu_s, cpu_seconds(pid)
        idle_polls = idle_polls + 1 if cpu_s == before else 0
        if idle_polls >= IDLE_POLLS:
            return False
    return True


def _cause_of_death(status: int | None) -> str:
    if status == -signal.SIGPROF:
        return f"it hangs FFmpeg, which made no progress in {LONGEST_STEP_S:g} s"
    if status in (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE):
        return "it crashes FFmpeg"
    raise UserError("a process died while reading the videos. Check the free memory.")


def _answer(work: Callable[[], object], sender: Connection) -> None:
    global _is_guarded
    _is_guarded = True
    die_with_parent()
    for number in (signal.SIGPROF, signal.SIGINT):  # or Ctrl-C would wait for the end of a long video
        signal.signal(number, signal.SIG_DFL)
    note_progress()
    try:
        sender.send(work())
    except UnreadableVideo as error:
        sender.send(str(error))
    except av.FFmpegError as error:  # the callers have made those of a damaged file into reasons
        sender.send(UserError(f"FFmpeg failed: {error}. Check the free disk space and memory."))
    except Exception as error:
        sender.send(error)
