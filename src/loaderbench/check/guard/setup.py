"""Put the guard together: its folders and variables, its part in the kernel, and its part in each Python."""

import os
import sys
from functools import partial
from pathlib import Path

from loaderbench.check.events import record_event
from loaderbench.check.guard import landlock, programs, protection
from loaderbench.check.guard.gate import Gate, split_python_command
from loaderbench.check.guard.native_paths import divert_native_paths
from loaderbench.check.guard.protection import Protection
from loaderbench.check.guard.redirects import redirect_files, shortcut_reads
from loaderbench.check.guard.shadow import Shadow
from loaderbench.check.guard.starting import gate_programs
from loaderbench.check.guard.trackers import silence_trackers, tracker_variables
from loaderbench.check.guard.uploads import refuse_uploads
from loaderbench.check.patching import around_import
from loaderbench.check.settings import CheckSettings

SYSTEM_FOLDERS = ("/dev", "/proc")
# Compilers fill these, and without interception they cannot see the shadow.
COMPILER_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR")


def shadow_of(settings: CheckSettings) -> Shadow:
    return Shadow(settings.scratch, settings.memory_scratch, [*SYSTEM_FOLDERS, *settings.writable])


def make_folders(settings: CheckSettings) -> None:
    """Make the shadow, and a temporary folder that also shows what the user has staged in theirs."""
    Path(settings.memory_scratch).mkdir(0o700)
    shadow_of(settings).create()
    (temporary := settings.folder / "tmp").mkdir()
    for staged in settings.folder.parent.iterdir() if os.environ.get("TMPDIR") else ():
        if not staged.name.startswith(settings.folder.name):
            (temporary / staged.name).symlink_to(staged)


def private_variables(settings: CheckSettings) -> dict[str, str]:
    """Return the variables that keep a script's reports and temporary files to itself."""
    variables = tracker_variables(settings.folder)
    variables |= {"TMPDIR": str(settings.folder / "tmp"), "PYTHONDONTWRITEBYTECODE": "1"}
    variables["GIT_OPTIONAL_LOCKS"] = "0"  # or `git status` rewrites the index
    if settings.protection < Protection.INTERCEPTION:
        variables |= {name: str(settings.folder / name) for name in COMPILER_CACHES}
        variables["HF_HUB_DISABLE_XET"] = "1"  # it downloads in native code
    return variables


def gate_of(settings: CheckSettings, level: Protection) -> Gate:
    return Gate(settings, level, partial(record_event, settings.folder))


def refuse_real_writes(settings: CheckSettings) -> None:
    """Apply Landlock, which also stands behind the interceptor."""
    landlock.allow_writes_only_in([*SYSTEM_FOLDERS, settings.scratch, *settings.writable])


def guard_python(settings: CheckSettings) -> None:
    """Guard this interpreter. It may run where the supervisor's kernel features do not reach."""
    shadow = shadow_of(settings)
    if protection.is_intercepted():
        level = Protection.INTERCEPTION
        shortcut_reads(shadow)
    else:
        level = Protection.LANDLOCK if settings.protection == Protection.LANDLOCK else Protection.NONE
        redirect_files(shadow)
        divert_native_paths(shadow)
    gate_programs(settings, gate_of(settings, level), shadow, private_variables(settings))
    # Its sockets need a real folder with a short path, whatever the script makes of TMPDIR.
    around_import("multiprocessing.util:get_temp_dir", lambda _: settings.memory_scratch)
    silence_trackers(settings.folder)
    _, command = split_python_command(sys.orig_argv[1:])
    if not command or programs.plain_name(Path(command[0]).name) not in settings.allowed:
        refuse_uploads(settings.folder)
