"""Run a script or a factory as often as the rules need, and give their report."""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from loaderbench.check import rules, supervisor
from loaderbench.check.changes import Snapshot
from loaderbench.check.failures import describe_failure, failed_by_the_cut
from loaderbench.check.guard import programs, protection
from loaderbench.check.guard.gate import Gate
from loaderbench.check.guard.protection import Protection
from loaderbench.check.hook.factory import Factory
from loaderbench.check.observations import Observations
from loaderbench.check.report import KINDS, Report, Unchecked
from loaderbench.check.settings import CheckSettings
from loaderbench.check.supervisor import ObservedRun, Target
from loaderbench.errors import UserError, did_you_mean

logger = logging.getLogger(__name__)

# With no protection from the kernel, so many of the working folder's entries are compared afterwards.
MOST_WATCHED_ENTRIES = 20_000
LARGE_GUARD_SHARE = 0.3
SLOWED_BY_THE_GUARD = Unchecked(
    "true speed",
    "native code opened many files, or shared many tensors, and each passed the guard. The loader may be "
    "faster than shown.",
)


class CheckError(Exception):
    """The check saw no loader or did not finish, and found no fault before that."""


def check_loader(
    factory: Factory | str,
    *,
    ranks: int = 1,
    epochs: int = 3,
    validation: bool = False,
    consumer_ms: float = 0,
    python: str | None = None,
    stream_s: float = 30,
    timeout_s: float = 60,
    writable: Iterable[str | PathLike[str]] = (),
    allow: Iterable[str] = (),
    nodes: int = 1,
    ignore: Iterable[str] = (),
    trains: bool = False,
) -> Report:
    """Check the loader that a function, or `"file.py:function"`, returns. It runs in other processes.

    With `trains`, the function is the training itself, and is checked as a script is.
    This raises `CheckError` rather than return a report without faults on a loader that was not checked.
    """
    try:
        settings = CheckSettings(
            epochs,
            validation,
            consumer_ms,
            stream_s,
            timeout_s,
            tuple(map(str, writable)),
            tuple(allow),
            is_factory=not trains,
            nodes=nodes,
            ignored=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        )
        if not isinstance(factory, str) and (python or not callable(factory)):
            raise UserError(
                'Give a function that returns the loader, or with `python` its "file.py:function".'
            )
        if trains and isinstance(factory, str):
            raise UserError("With `trains`, give the function itself.")
        report = check(
            factory_command(factory, python) if isinstance(factory, str) else factory, ranks, settings
        )
    except UserError as error:
        raise CheckError(str(error)) from None
    if report.error and not report.faults:
        raise CheckError(str(report))
    return report


def factory_command(target: str, python: str | None) -> list[str]:
    place, _, name = target.rpartition(":")
    if not (place and name.isidentifier()):
        raise UserError(
            f"{target} names no function. Give FILE.py:FUNCTION, or a whole command after `--`, "
            f"such as `loaderbench check -- python {target}`."
        )
    if place.endswith(".py") and not Path(place).is_file():
        raise UserError(f"{place} does not exist. Give its path from {Path.cwd()}.")
    is_module = all(map(str.isidentifier, place.split("."))) and not Path(place).is_file()
    if not (is_module or (place.endswith(".py") and "." not in Path(place).stem)):
        raise UserError(f"Python cannot import {place}. Name it NAME.py, with no other dot.")
    return [python or sys.executable, "-m", "loaderbench.check.hook.factory", target]


def check(target: Target, ranks: int, settings: CheckSettings) -> Report:
    ranks = settings.nodes if ranks == 1 else ranks
    settings = _validated(target, ranks, settings)
    if risk := protection.REMAINING_RISKS.get(Protection(settings.protection)):
        logger.warning(risk)
    snapshots = [Snapshot(settings.writable)]
    if settings.protection == Protection.NONE or (settings.allowed and risk):
        snapshots.append(Snapshot([str(Path.cwd())], MOST_WATCHED_ENTRIES))
    runs: list[ObservedRun] = []

    def run(ranks: int, settings: CheckSettings) -> ObservedRun:
        runs.append(supervisor.run(target, ranks, settings))
        return runs[-1]

    report = _run_and_judge(run, ranks, settings)
    report.refusals = list(dict.fromkeys(refusal for one in runs for refusal in one.refusals))
    report.allowed = sorted({name for one in runs for name in one.allowed})
    report.changes = sorted({change for snapshot in snapshots for change in snapshot.changes()})
    return report


def _run_and_judge(
    run: Callable[[int, CheckSettings], ObservedRun], ranks: int, settings: CheckSettings
) -> Report:
    first = run(ranks, settings)
    if not settings.is_factory and failed_by_the_cut(first):
        logger.info("The script's error may come from its short epochs, so it runs again with whole ones.")
        uncut = run(ranks, replace(settings, cuts_epochs=False))
        if uncut.ending == "finished":
            first, settings = uncut, replace(settings, cuts_epochs=False)

    def run_again(why: str, ranks: int, **changes: bool) -> Observations:
        logger.info(f"Running again {why}.")
        shorter = replace(settings, epochs=2, consumer_ms=0, nodes=min(ranks, settings.nodes))
        again = run(ranks, replace(shorter, **changes))  # type: ignore[arg-type]
        return again.seen if again.ending == "finished" else Observations()

    evidence = rules.Evidence(first.seen, settings)
    if first.ending == "finished" and evidence.needs_fixed_generators():
        evidence.fixed = run_again(
            "with fixed generators, to tell the samples apart", ranks, fixes_generators=True
        )
    if first.ending == "finished" and settings.is_factory and evidence.needs_reference():
        why, is_fixed = "with one rank and one worker, to count the stream", bool(evidence.fixed.passes)
        evidence.reference = run_again(why, 1, is_reference=True, fixes_generators=is_fixed)
    report = rules.judge(evidence)
    report.error = describe_failure(first, settings, bool(report.loaders))
    if report.loaders and first.guard_share > LARGE_GUARD_SHARE:
        report.timing = replace(report.timing, is_upper_bound=True)
        report.unchecked.append(SLOWED_BY_THE_GUARD)
    return report


def _validated(target: Target, ranks: int, settings: CheckSettings) -> CheckSettings:
    if not Path("/proc/self/stat").exists():
        raise UserError("The check needs Linux or WSL2.")
    if (
        min(ranks, settings.nodes, settings.epochs) < 1
        or min(settings.stream_s, settings.timeout_s) <= 0
        or settings.consumer_ms < 0
    ):
        raise UserError(
            "Ranks, nodes, epochs and time limits must be above 0, and the consumer's time 0 or more."
        )
    if ranks % settings.nodes:
        raise UserError(
            f"{ranks} ranks cannot be spread evenly over {settings.nodes} nodes. Give a multiple."
        )
    if unknown := [kind for kind in settings.ignored if kind not in KINDS]:
        raise UserError(did_you_mean("kind", unknown[0], KINDS))
    if missing := [folder for folder in settings.writable if not Path(folder).is_dir()]:
        raise UserError(f"{missing[0]} is not a folder, so it cannot be left writable. Make it first.")
    settings = replace(
        settings,
        writable=tuple(str(Path(folder).resolve()) for folder in settings.writable),
        allowed=tuple(programs.plain_name(Path(program).name) for program in settings.allowed),
        protection=protection.available(),
    )
    if isinstance(target, list):
        _admit_command(target, settings)
    return settings


def _admit_command(command: list[str], settings: CheckSettings) -> None:
    """Judge the user's command as the gate will judge each program that it starts."""
    if not (program := shutil.which(command[0])):
        is_script = command[0].endswith(".py")
        hint = f"Put `python` before {command[0]}." if is_script else "Is its environment active?"
        if "=" in command[0]:
            hint = "Set that variable before `loaderbench`."
        raise UserError(f"{command[0]} is not a program that can be run. {hint}")
    variables = {**os.environ, **settings.as_variables(), "PYTHONPATH": str(settings.hook_path)}
    gate = Gate(settings, Protection(settings.protection), record=lambda *_: None)
    if refusal := gate.refusal_of(str(Path(program).absolute()), command[1:], variables):
        raise UserError(refusal)
