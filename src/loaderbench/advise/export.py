"""Hand over the code that was timed: use_loader.py, and loader/ with the modules and the lists of files."""

import math
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from loaderbench.advise import editable
from loaderbench.advise.choice import PIXEL_CHANGING_DECODER, Setup, candidates_of
from loaderbench.advise.file_lists import About, read_about, write_lists
from loaderbench.advise.modules import MANIFEST, check_is_ours, imports_of, write_modules
from loaderbench.advise.question import DATASET, Question, built_in_named
from loaderbench.advise.script import STORE_KEYS, Script
from loaderbench.advise.workload import advising_for, searching_for
from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.config.dataset_bases import FileSettings
from loaderbench.datasets.inspection import find, first_lines
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import check_writable, user_path, write_json
from loaderbench.hints import naming_options
from loaderbench.libraries import built_in
from loaderbench.notes import read_note
from loaderbench.plan.layout import Results
from loaderbench.worker.describe import workloads_of

SCRIPT, PACKAGE, LISTS = "use_loader.py", "loader", "loader/files"
USUAL_NAME = "advice"


class AdvisedLibrary(TypedDict):
    library: str


class AdvisedSetup(AdvisedLibrary):
    workers: int
    tuning: str
    decoder: str
    encodings: NotRequired[list[str]]  # on which the decoder was checked


@dataclass(frozen=True)
class Export:
    script: Script
    path: Path  # of the script
    is_new: bool  # whether that was written now
    about: About
    edited_modules: list[Path]

    def notes(self) -> list[str]:
        """Return what the user must know before running the script."""
        about, notes, items = self.about, [], self.script.settings.workload.items
        if self.is_new and self.path.name != SCRIPT:
            notes.append(f"{SCRIPT} is left as it is, since it may hold your edits.")
        notes += [f"Your edits of a module are kept as {path}." for path in self.edited_modules]
        if not about.counts:
            notes.append(
                f"There was no time to list all your {items} for it. Run `loaderbench export` first."
            )
        if about.unopened:
            notes.append(
                f"There was no time to open {about.unopened:,} of its files, and a damaged one would stop "
                "the training. `loaderbench export` opens all, and leaves those out."
            )
        notes += self.script.notes() if self.is_new else []
        return notes + first_lines(about.notes)

    def unchecked_lines(self, checked: Collection[str]) -> list[str]:
        """Warn of the listed encodings that the advice's sample lacked."""
        return first_lines(
            [
                f"Warning: the decoder was not checked on {encoding}, such as {name}. Get advice on those."
                for encoding, name in self.about.encodings.items()
                if encoding not in checked
            ]
        )


def export_command(question: Question, changes: Mapping[str, object]) -> str:
    name = question.config.name
    words = [] if name == USUAL_NAME else ["--name", name]
    for key, value in changes.items():
        words += [f"--{key.replace('_', '-')}", str(value)]
    return shlex.join(["loaderbench", "export", *words])


def write_export(
    question: Question,
    setup: Setup,
    folder: Path,
    *,
    deadline: float = math.inf,
    limit: int | None = None,
    keeps_lists: bool = False,
    keeps_script: bool = False,
) -> Export:
    """Write the script and loader/. An edited script is never touched, and keeps its modules."""
    check_is_ours(folder / PACKAGE)
    if not (folder / PACKAGE).exists():
        write_json(folder / PACKAGE / MANIFEST, {})
    about = read_about(folder / LISTS)
    if not (keeps_lists and about) or any(getattr(about, key) for key in STORE_KEYS):
        about = write_lists(question.found, folder / LISTS, deadline, limit)
    script = searching_for(question.found).script(question, setup, about.has_avif)
    path = next(filter(imports_of, sorted(folder.glob("use_loader*.py"))), None) if keeps_script else None
    is_new = not path
    if not path:
        path = editable.place_for(folder / SCRIPT)
        editable.write_sealed(path, script.text(path.name))
    unneeded = script.unneeded_modules(about)
    imported = [name for file in folder.glob("*.py") for name in imports_of(file)]
    return Export(script, path, is_new, about, write_modules(folder / PACKAGE, imported, unneeded))


@naming_options()
def export(name: str, to: str | None, changes: dict[str, Any]) -> str:
    """Write an advice's loader again, for the data as it is now, and return the text to print.

    `changes` may hold another `library` or `decoder`, and any of `STORE_KEYS`.
    """
    results = Results.named(name)
    no_advice = UserError(f"{results.folder} holds no advice. Run `loaderbench advise`, or give its --name.")
    if not (choice := read_note(results.advice[0], AdvisedLibrary)):
        raise no_advice
    folder, measured = user_path(to) if to else results.folder, ResultsFolder(results.folder)
    check_writable(folder)
    check_is_ours(folder / PACKAGE)
    if own_export := advising_for(measured.plan.config.datasets[DATASET]).export:
        return own_export(measured.plan, choice["library"], folder, changes)
    if not (advised := read_note(results.advice[0], AdvisedSetup)):
        raise no_advice
    question = _question_of(measured, read_about(folder / LISTS), changes, folder)
    setup, is_timed = _setup_of(measured, Setup.from_row(advised), changes, question)
    done = write_export(question, setup, folder, keeps_script=not changes)
    items = question.found.settings.workload.items
    counts = ", ".join(f"{count:,} in {split}" for split, count in reversed(done.about.counts.items()))
    lines = [f"Wrote {folder / PACKAGE}, which lists your {items} for {done.path}: {counts}."]
    if skipped := [f"  {path}: {reason}" for path, reason in done.about.skipped]:
        lines += [f"Skipped {len(skipped):,}:", *first_lines(skipped)]
    if not is_timed:
        lines.append("The advice has no `ok` measurement of this loader.")
    if done.is_new:
        lines.append(f"Install: {done.script.install_line()}")
    return "\n".join([*lines, *done.notes(), *done.unchecked_lines(advised.get("encodings", ()))])


def _question_of(
    measured: ResultsFolder, earlier: About | None, changes: dict[str, Any], folder: Path
) -> Question:
    """Find the advice's data again, all of it. Copies that the folder was exported with stay as they were."""
    config = measured.plan.config
    settings = config.datasets[DATASET]
    given = settings.model_dump(exclude={"limit", "clips"}, exclude_none=True)
    assert isinstance(settings, FileSettings)
    if not settings.is_remote and folder.resolve().is_relative_to(settings.folder.resolve()):
        raise UserError(f"{folder} lies inside your data, which is only read. Give another --to.")
    for key in STORE_KEYS:
        if (value := changes.get(key, getattr(earlier, key, None))) is not None:
            given[key] = value
    [grid, *_] = next(iter(config.experiments.values()))  # the first round's
    shared_axes = {axis: getattr(grid, axis)[0] for axis in ("storage", "batch_size", "ranks")}
    return Question(find(given, keeps_all=True), {}, shared_axes, config, math.inf)


def _setup_of(
    measured: ResultsFolder, advised: Setup, changes: dict[str, Any], question: Question
) -> tuple[Setup, bool]:
    """Return the advised set-up, or else the fastest that was measured with the library and the decoder."""
    if changes.keys().isdisjoint({"library", "decoder"}):
        return advised, True
    library = built_in_named(changes.get("library", advised.library), "--library")
    settings, adapter = question.found.settings, built_in(library)
    workload = settings.workload
    if workload.name not in workloads_of(adapter):
        raise UserError(f"{adapter.label} loads no {workload.items} here. Leave --library out.")
    if (decoder := changes.get("decoder", workload.default_decoder)) not in workload.decoders:
        raise UserError(
            f"--decoder: {did_you_mean(f'decoder of {workload.items}', decoder, workload.decoders)}"
        )
    conditions = ["local" if question.storage.kind == "local" else "remote", settings.task]
    if settings.function:
        conditions.append("custom_transform")
    for condition in conditions:
        if reason := adapter.unsupported.get(condition):
            raise UserError(f"{adapter.label} cannot load this: {reason}. Choose another --library.")
    rows = measured.measurements
    for candidate in candidates_of(rows[rows["dataset"] == DATASET]):
        if "decoder" in changes:
            is_wanted = candidate.setup.decoder == changes["decoder"]
        else:
            is_wanted = candidate.setup.decoder != PIXEL_CHANGING_DECODER
        if candidate.library == library and is_wanted:
            return candidate.setup, True
    return Setup(library, question.cores_per_rank, "tuned", decoder), False
