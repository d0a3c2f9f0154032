"""Time the stages of loading a sample, and notice what its decoder is given."""

import contextlib
import functools
import inspect
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from loaderbench.check.hook.attributes import attributes_of
from loaderbench.check.hook.hashing import digest, source_digest
from loaderbench.check.observations import DECODING, OVERHEAD, READING
from loaderbench.check.patching import Function, around, around_import

# The first argument of these tells which sample is being loaded.
DECODERS = {
    "PIL.Image:open": READING,  # it reads only the header
    "cv2:imread": DECODING,
    "cv2:imdecode": DECODING,
    **{f"torchvision.io.image:decode_{kind}": DECODING for kind in ("image", "jpeg", "png", "webp")},
    "simplejpeg:decode_jpeg": DECODING,
    "soundfile:read": DECODING,
    "torchaudio:load": DECODING,
    "scipy.io.wavfile:read": DECODING,
}
OTHER_STAGES = {
    "PIL.ImageFile:ImageFile.load": DECODING,
    "PIL.JpegImagePlugin:JpegImageFile.load_read": READING,
    "PIL.PngImagePlugin:PngImageFile.load_read": READING,
    "torchvision.io.image:read_file": READING,
    "torch.serialization:load": READING,
    "numpy:load": READING,
    "pathlib:Path.read_bytes": READING,
}
TRANSFORM_WORDS = ("transform", "augment", "preprocess", "tokenizer", "processor")
TRANSFORM_MODULES = re.compile(r"\btransforms\b|augment")
Call = functools.partial[Any]

_thread = threading.local()
_timed_classes: set[type] = set()


class Trace:
    """Collects the seconds of each stage, without those of the stages that it calls."""

    def __init__(
        self,
        on_source: Callable[[], None] = lambda: None,
        on_generator: Callable[[Any], None] = lambda _: None,
    ) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.cpu_seconds: dict[str, float] = defaultdict(float)
        self.sources: list[int] = []
        self.identify = source_digest
        self.wants_inputs = False  # whether a first transform's input may stand for a decoder's
        self.on_generator, self._on_source = on_generator, on_source
        self._stack: list[str] = []
        self._since = time.perf_counter(), time.thread_time()
        self._is_in_source = False

    def _charge(self) -> None:
        before, self._since = self._since, (time.perf_counter(), time.thread_time())
        stage = self._stack[-1] if self._stack else OVERHEAD
        self.seconds[stage] += self._since[0] - before[0]
        self.cpu_seconds[stage] += self._since[1] - before[1]

    def call(self, stage: str, function: Function, /, *arguments: Any, **keywords: Any) -> Any:
        self._charge()
        self._stack.append(stage)
        try:
            return function(*arguments, **keywords)
        finally:
            self._charge()
            self._stack.pop()

    def decode(self, stage: str, call: Call, source: Any) -> Any:
        return self._call_on_source(stage, call, lambda: self.identify(source))

    def transform(self, name: str, call: Call, given: tuple[Any, ...]) -> Any:
        if self.wants_inputs and not self.sources:
            return self._call_on_source(name, call, lambda: digest(given))
        return self.call(name, call)

    def _call_on_source(self, stage: str, call: Call, identify: Callable[[], int | None]) -> Any:
        """Make a call whose input names the sample, unless another such call has led to it."""
        if self._is_in_source:
            return self.call(stage, call)
        self.call(OVERHEAD, self._add_source, identify)
        self._is_in_source = True
        try:
            return self.call(stage, call)
        finally:
            self._is_in_source = False

    def _add_source(self, identify: Callable[[], int | None]) -> None:
        if (source := identify()) is not None:
            if not self.sources:
                self._on_source()
            self.sources.append(source)


def current_trace() -> Trace | None:
    return getattr(_thread, "trace", None)


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[Trace]:
    outer, _thread.trace = current_trace(), trace
    try:
        yield trace
    finally:
        _thread.trace = outer


def time_decoders() -> None:
    for target, stage in DECODERS.items():
        around_import(target, functools.partial(_decode, stage))
    for target, stage in OTHER_STAGES.items():
        around_import(target, functools.partial(_time, stage))
    around_import("numpy.random:default_rng", _make_generator)
    around_import("random:Random.seed", _seed_generator)


def _time(stage: str, original: Function, /, *arguments: Any, **keywords: Any) -> Any:
    trace = current_trace()
    return trace.call(stage, original, *arguments, **keywords) if trace else original(*arguments, **keywords)


def _decode(stage: str, original: Function, /, *arguments: Any, **keywords: Any) -> Any:
    if not (trace := current_trace()) or not (given := (*arguments, *keywords.values())):
        return original(*arguments, **keywords)
    return _decode_source(given[0], trace, stage, functools.partial(original, *arguments, **keywords))


def _decode_source(source: Any, trace: Trace, stage: str, call: Call) -> Any:
    return trace.decode(stage, call, source)


DECODING_CODE = _decode_source.__code__  # by which a tracer of errors knows any decoder's call


def _make_generator(original: Function, *arguments: Any, **keywords: Any) -> Any:
    generator = original(*arguments, **keywords)
    if trace := current_trace():
        trace.call(OVERHEAD, trace.on_generator, generator)
    return generator


def _seed_generator(original: Function, generator: Any, *arguments: Any, **keywords: Any) -> None:
    original(generator, *arguments, **keywords)
    if trace := current_trace():
        trace.call(OVERHEAD, trace.on_generator, generator)


def _transform(name: str, call: Call, given: tuple[Any, ...]) -> Any:
    trace = current_trace()
    return trace.transform(name, call, given) if trace else call()


def _call_transform(original: Function, transform: Any, /, *arguments: Any, **keywords: Any) -> Any:
    call = functools.partial(original, transform, *arguments, **keywords)
    return _transform(type(transform).__name__, call, (*arguments, *keywords.values()))


class TimedFunction:
    """Stands for a plain function among a data set's transforms."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(self._function, *arguments, **keywords)
        return _transform(self._function.__name__, call, (*arguments, *keywords.values()))


def time_transforms(parts: list[Any]) -> None:
    """Time what the parts of a data set hold under names such as `transform`, also in lists."""
    for part in parts:
        if not isinstance(part, FunctionType) and TRANSFORM_MODULES.search(str(type(part).__module__)):
            _timed(part)
    for attributes in map(attributes_of, parts):
        for name, value in list(attributes.items()):
            if any(word in str(name).lower() for word in TRANSFORM_WORDS):
                if type(value) is list:
                    value[:] = map(_timed, value)
                else:
                    attributes[name] = _timed(value)


def _timed(transform: Any) -> Any:
    if isinstance(transform, FunctionType):
        return TimedFunction(transform)
    kind = type(transform)
    if (
        callable(transform)
        and kind not in (*_timed_classes, TimedFunction)
        and inspect.isfunction(kind.__call__)
    ):
        _timed_classes.add(kind)
        around(kind, "__call__", _call_transform)
    return transform
