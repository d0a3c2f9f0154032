"""What runs inside the user's processes, from the start of each interpreter."""

import faulthandler
import os
import signal
import sys
import traceback
from functools import partial
from types import TracebackType
from typing import Any

from loaderbench.check.events import record_event
from loaderbench.check.guard.setup import guard_python
from loaderbench.check.hook.frameworks import hook_frameworks
from loaderbench.check.hook.stages import time_decoders
from loaderbench.check.hook.tokenizers import watch_tokenizers
from loaderbench.check.hook.torch_hooks import hook_torch
from loaderbench.check.observations import Obstacle, log_fact
from loaderbench.check.patching import Function, when_imported
from loaderbench.check.settings import CheckSettings, inherited_settings
from loaderbench.system.scratch import track_shared_memory

# Every process is asked for its stack by this, which those that are not Python ignore.
STACK_SIGNAL = signal.SIGURG
SITECUSTOMIZE = """\
import importlib.machinery, importlib.util, os, sys

if sys.version_info < (3, 10):
    sys.stderr.write("loaderbench check needs Python 3.10 or newer, and %s is older.\\n" % sys.executable)
    os._exit(2)
try:
    from loaderbench.check.hook import install
    install()
except BaseException:  # the script must not run unguarded
    sys.excepthook(*sys.exc_info())
    os._exit(2)

others = [path for path in sys.path if path != os.path.dirname(__file__)]
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
if hidden:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
"""


def install() -> None:
    """Guard the user's files and services, and watch torch's loaders once it is imported."""
    settings = inherited_settings()
    guard_python(settings)
    sys.excepthook = partial(_record_error, settings, sys.excepthook)
    time_decoders()
    watch_tokenizers(settings)
    _offer_stack(settings)
    os.register_at_fork(after_in_child=partial(_offer_stack, settings))
    when_imported("torch", partial(_watch_torch, settings))


def _record_error(
    settings: CheckSettings,
    original: Function,
    kind: type[BaseException],
    error: BaseException,
    frames: TracebackType | None,
) -> None:
    """Keep the error that ends this process, since other ranks' errors and the launcher's will bury it."""
    if (settings.folder / f"{os.getpid()}.log").exists():
        record_event(settings.folder, "crash", "")
    # A script may expect its helpers to fail, as libraries do when they try something with `python -c`.
    if ("torch" in sys.modules or "RANK" in os.environ) and sys.argv[:1] != ["-c"]:
        parts = traceback.format_exception(kind, error, frames)
        own_parts = [part for part in parts if "/loaderbench/check/" not in part.partition("\n")[0]]
        record_event(settings.folder, "error", "".join(own_parts))
    original(kind, error, frames)


def _offer_stack(settings: CheckSettings) -> None:
    handle = os.open(settings.folder / f"{os.getpid()}.stack", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.register(STACK_SIGNAL, handle)


def _watch_torch(settings: CheckSettings, torch: Any) -> None:
    track_shared_memory(settings.folder)
    if lacking := hook_torch(torch, settings):
        why = f"The check cannot hook torch {torch.__version__}, which lacks {lacking}."
        log_fact(settings.folder, Obstacle("torch", why))
        print(why, file=sys.stderr, flush=True)
        os._exit(2)
    hook_frameworks()
