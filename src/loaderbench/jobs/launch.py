"""Start Snakemake on the package's workflow, in any folder. `loaderbench run` executes this module."""

import argparse
import atexit
import gc
import os
import runpy
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import platformdirs

from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.files import PROJECT, check_writable, is_writable
from loaderbench.harness.install.cache import IN_WORKING_FOLDER, cache_dir
from loaderbench.jobs import DEFAULT_CORES
from loaderbench.jobs.interruption import CARRIES_ON, exit_on_signals
from loaderbench.jobs.output.display import Display
from loaderbench.jobs.run_lock import end_run
from loaderbench.logs import log_to_console

CLUSTER_OPTIONS = ("--profile", "--workflow-profile", "--executor", "-e")
# Options that name a file, and where the package keeps its own.
PACKAGED = {"--configfile": "config", "--configfiles": "config", "--profile": "profiles"}
# Our hints say to add these to a command, which may have them already. Snakemake would keep only the last.
REPEATABLE = {"--config": "-C", "--forcerun": "-R"}
# These ask for Snakemake's own lines. The logger plugin learns of the other such options from Snakemake.
OWN_OUTPUT_OPTIONS = ("--logger", "--report-after-run")
# These only read the rules, and so work in a read-only folder.
RULE_LISTINGS = ("--list-target-rules", "--list-rules", "--lint")


def workflow_command(arguments: list[str]) -> list[str]:
    """Return the command that runs Snakemake on our Snakefile, with the user's arguments."""
    has_cores = any(word.startswith(("-c", "--cores", "-j", "--jobs", "--profile")) for word in arguments)
    cores = [] if has_cores else ["--cores", DEFAULT_CORES]
    # -P keeps a user's own random.py or config.py from being imported in place of a package.
    python = [sys.executable, "-P", "-m", "loaderbench.jobs.launch"]
    joined, others = _join_repeated(arguments)
    snakefile = ["--snakefile", str(PROJECT / "Snakefile")]
    return [*python, *cores, *joined, *snakefile, *_with_packaged_files(others)]


def workflow_variables(arguments: Sequence[str] = ()) -> dict[str, str]:
    """Return the environment variables for that command."""
    variables = dict(os.environ)
    variables.setdefault("OPENBLAS_NUM_THREADS", "1")  # or importing NumPy starts a thread for each core
    is_local = not any(word.startswith(CLUSTER_OPTIONS) for word in arguments)
    if is_local and "SNAKEMAKE_PROFILE" not in variables:
        # Snakemake's Slurm plugin looks for a controller whenever it is imported, even through DNS.
        variables["SLURM_CONF"] = os.devnull
    if not is_writable(platformdirs.user_cache_path("snakemake")):  # as in a read-only home
        variables["LOADERBENCH_CACHE"] = str(cache_dir())
        variables["XDG_CACHE_HOME"] = str(IN_WORKING_FOLDER.absolute())
        variables.setdefault("MPLCONFIGDIR", str(IN_WORKING_FOLDER.absolute() / "matplotlib"))
    return variables


def check_snakemakes_folder(working_folder: Path) -> None:
    """Refuse a working folder in which Snakemake cannot keep its own notes."""
    own = working_folder / ".snakemake"
    check_writable(own, own / "log", own / "metadata", own / "incomplete")


def _join_repeated(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return each repeatable option once, followed by all its values, and the other arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option, short in REPEATABLE.items():
        parser.add_argument(option, short, dest=option, nargs="*", action="extend")
    given, others = parser.parse_known_args(arguments)
    joined = []
    for option, values in vars(given).items():
        if values is not None:
            joined += [option, *values]
    return joined, others


def _with_packaged_files(arguments: list[str]) -> list[str]:
    """Point paths such as `config/paper.yaml` into the package, unless the working folder has them."""
    words, option = [], ""
    for word in arguments:
        flag, sign, value = word.partition("=") if word.startswith("-") else ("", "", word)
        option = flag or option
        if option in PACKAGED and value and not Path(value).exists():
            packaged = PROJECT / value
            if packaged.exists() and Path(value).parts[0] == PACKAGED[option]:
                value = str(packaged)
        words.append(flag + sign + value)
    return words


def _check_arguments(arguments: list[str]) -> None:
    """Refuse a bad config before Snakemake reads it, which names no line and can hang."""
    from loaderbench.config.yaml_files import parse_yaml, read_yaml

    parser = argparse.ArgumentParser("loaderbench run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    parser.add_argument("--config", nargs="*", default=[])
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    given, _ = parser.parse_known_args(arguments)
    for path in given.configfile:
        read_yaml(path)
    for assignment in given.config:
        key, sign, text = assignment.partition("=")
        if not sign:
            raise UserError(f"--config takes KEY=VALUE, not {key!r}. If that is a target, put it first.")
        parse_yaml(text, f"--config {key}")
    if not any(word.startswith(RULE_LISTINGS) for word in arguments):
        check_snakemakes_folder(given.directory)


def _run_snakemake(arguments: list[str], display: Display) -> None:
    # Snakemake imports some 2,000 modules. Collecting less often saves a quarter of its start and its exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from loaderbench.jobs.run import say_if_nothing_was_done

    if any(word.startswith(OWN_OUTPUT_OPTIONS) for word in arguments):
        display.close()
    else:
        from loaderbench.jobs.output.snakemake_logger import register_logger

        sys.argv[1:1] = register_logger(display)  # an option follows, so it takes no target for a value
    try:
        runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        if end.code:
            raise
    say_if_nothing_was_done()


def main(arguments: list[str]) -> None:
    log_to_console()
    with exit_on_signals(CARRIES_ON) as on_signal, exit_on_user_error(), closing(Display()) as display:
        on_signal += [display.mute, end_run]
        _check_arguments(arguments)
        _run_snakemake(arguments, display)


if __name__ == "__main__":
    main(sys.argv[1:])
