"""Trace the loading of a sample, to see errors that the data set catches and what it does instead."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from types import CodeType, FrameType
from typing import Any

from loaderbench.check.hook.obstacles import describe_error
from loaderbench.check.hook.places import is_the_users, users_line
from loaderbench.check.hook.stages import DECODING_CODE

# Python uses these for its control flow.
NO_ERRORS = (StopIteration, GeneratorExit)
# A stream's own look-ups may fail for one word of a sample, so there only these count.
ERRORS_OF_DATA = (OSError, EOFError, UnicodeError, RuntimeError)
TESTS_OF_FILES = ("exists", "isfile", "is_file")


@dataclass
class _Running:
    """Describes a traced function that has not returned yet."""

    frame: FrameType
    subject: Any  # its first argument, if that is an index or a path
    index_at_error: Any = None
    has_seen_error: bool = False
    is_raising: bool = False
    failed_line: int | None = None


class ErrorWatch:
    """Watches one load."""

    def __init__(self) -> None:
        self.error = self.place = ""  # of the first
        self.is_replaced = False  # another sample was loaded after it
        self.skipped = 0  # the samples that a stream passed over
        self.failed_decodings = 0
        self._running: dict[int, _Running] = {}
        self._failed: dict[CodeType, Any] = {}  # the subject with which each function raised
        self._last_returned: tuple[_Running, Any] | None = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        earlier = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(earlier)
            self._running.clear()

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        is_of_interest = code is DECODING_CODE or code.co_name in ("__getitem__", *TESTS_OF_FILES)
        if not (is_of_interest or is_the_users(frame)):
            return None
        subject = _subject_of(frame)
        if code in self._failed and _are_different_samples(self._failed[code], subject):
            self.is_replaced = True
        self._running[id(frame)] = _Running(frame, subject)
        frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if running := self._running.get(id(frame)):
            if event == "exception":
                self._on_exception(running, argument[1])
            elif event == "line":
                self._on_line(running)
            elif event == "return":
                self._on_return(running, argument)
        return self._on_event

    def _on_exception(self, running: _Running, error: BaseException) -> None:
        frame = running.frame
        is_a_lookup = isinstance(error, LookupError) and not is_the_users(frame)
        if isinstance(error, NO_ERRORS) or is_a_lookup or frame.f_code.co_name in TESTS_OF_FILES:
            return
        self._note(describe_error(error))
        running.is_raising = frame.f_trace_lines = True
        if isinstance(error, ERRORS_OF_DATA) or type(error).__name__.endswith("DecodeError"):
            running.failed_line = frame.f_lineno

    def _note(self, error: str) -> None:
        if not self.error:
            self.error, self.place = error, users_line()
        for running in self._running.values():
            running.has_seen_error, running.index_at_error = True, _subject_of(running.frame)

    def _on_line(self, running: _Running) -> None:
        """A line after an exception shows that it was caught. The failed one again shows a further try."""
        running.is_raising = False
        if running.frame.f_lineno == running.failed_line and running.frame.f_code.co_name != "__getitem__":
            self.skipped += 1
            running.failed_line = None

    def _on_return(self, running: _Running, result: Any) -> None:
        frame, code = running.frame, running.frame.f_code
        del self._running[id(frame)]
        if code.co_name in TESTS_OF_FILES:
            if result is False and frame.f_back and is_the_users(frame.f_back):
                self._note(f"{running.subject or frame.f_locals.get('self')} does not exist")
            return
        if code is DECODING_CODE and result is None and not running.is_raising:
            self._note(f"the decoder gave None for {running.subject or 'its bytes'}")
        if running.is_raising or (code is DECODING_CODE and result is None):
            self._failed[code] = running.subject
            self.failed_decodings += code is DECODING_CODE
        elif running.has_seen_error and code is not DECODING_CODE:
            is_entered_again = self._passes_on_another(running, result)
            has_new_index = code.co_name == "__getitem__" and _subject_of(frame) != running.index_at_error
            self.is_replaced = self.is_replaced or is_entered_again or has_new_index
        self._last_returned = running, result

    def _passes_on_another(self, running: _Running, result: Any) -> bool:
        """Tell whether a function returns what it got from itself for another sample. Mixup changes that."""
        if not self._last_returned:
            return False
        inner, inner_result = self._last_returned
        is_itself = inner.frame.f_code is running.frame.f_code
        return is_itself and inner_result is result and inner.subject != running.subject


def _subject_of(frame: FrameType) -> Any:
    """Return the index or the path that a function is working on, or None."""
    code = frame.f_code
    names = [name for name in code.co_varnames[: code.co_argcount] if name not in ("self", "cls")]
    value = frame.f_locals.get(names[0]) if names else None
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    is_index = hasattr(type(value), "__index__") and getattr(value, "ndim", 0) == 0
    return str(value) if is_index else None


def _are_different_samples(failed: str | None, tried: str | None) -> bool:
    """Trying `1.png` after `1.jpg` is no other sample."""
    return failed is not None and tried is not None and PurePath(failed).stem != PurePath(tried).stem
