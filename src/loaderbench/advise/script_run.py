"""Run an export of the sample once, as the user would run use_loader.py, and note what it delivered."""

import contextlib
import json
import os
import socket
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict

from loaderbench.advise import editable
from loaderbench.advise.choice import Setup
from loaderbench.advise.export import Export, write_export
from loaderbench.advise.question import DATASET
from loaderbench.advise.script import Script, Store
from loaderbench.errors import UserError
from loaderbench.files import digest, write_json
from loaderbench.harness.install.addons import addon_folders, linker_variables
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.jobs.rules.measure import serve
from loaderbench.libraries.shared.locations import credential_variables
from loaderbench.notes import read_note
from loaderbench.plan.layout import Results
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import CellError
from loaderbench.system.scratch import scratch_folder
from loaderbench.worker.task import ScriptTask

EPOCHS = 3  # as the script makes them


class EpochTiming(NamedTuple):
    number: int
    samples: int
    seconds: float


@dataclass(frozen=True)
class ScriptRun:
    samples_per_s: float | None = None
    problem: str = ""


class ScriptRunNote(TypedDict):
    key: str
    trial: ScriptRun  # this name is stored


def try_script(export: Export, plan: Plan, samples: int) -> ScriptRun:
    """Return what the script did. One that has already run well is not run again."""
    script, question = export.script, export.script.question
    planned = next(
        planned
        for planned in plan.cells
        if Setup.from_row(dict(planned.cell)) == script.setup
        and (planned.cell.dataset, planned.cell.storage) == (DATASET, question.grid["storage"])
    )
    if question.found.settings.is_remote and question.storage.kind == "minio":
        return ScriptRun(problem="It has not been run, since no bucket of yours was timed.")
    kept = _note_path(plan.results)
    key = digest(export.path.read_text(*editable.ENCODING), planned.records[0])
    if (earlier := read_note(kept, ScriptRunNote)) and earlier["key"] == key:
        return earlier["trial"]
    run = run_script(script, plan, planned, samples, timeout_s=max(120, question.budget_s / 4))
    if not run.problem:
        write_json(kept, {"key": key, "trial": asdict(run)})
    return run


def run_script(script: Script, plan: Plan, planned: PlannedCell, samples: int, timeout_s: float) -> ScriptRun:
    """Export so many files to a temporary folder, and run the script there in its library's environment."""
    adapter, ranks = plan.adapters[script.setup.library], planned.cell.ranks
    log = plan.results.log("rounds", "use_loader")
    try:
        with (
            scratch_folder(plan.results.folder.absolute()) as folder,
            _store(plan, planned, log) as (store, variables),
        ):
            sample = write_export(script.question, script.setup, folder, limit=samples)
            timings = folder / "timings.jsonl"
            timings.touch()
            text = script.text(store=script.store and store, timings=str(timings))
            sample.path.write_text(text, *editable.ENCODING)
            addons = list(script.settings.workload.addons_of(script.setup.decoder))
            if script.uses_bucket:
                addons.append("boto3")
            if sample.about.has_avif:
                addons.append("avif")
            variables["PYTHONPATH"] = os.pathsep.join(map(str, addon_folders(addons, adapter.environment)))
            variables |= adapter.environment.variables | linker_variables(addons)
            python = adapter.interpreter()
            task = ScriptTask([str(python), *_torchrun(ranks), str(sample.path)], Path.cwd(), variables)
            log.unlink(missing_ok=True)
            Launcher(python, log, timeout_s).run("script", task)
            epochs = [EpochTiming(*json.loads(line)) for line in timings.read_text().splitlines()]
    except (CellError, UserError) as error:
        if isinstance(error, CellError) and error.status == "timeout":
            return ScriptRun(problem=f"A trial of it did not end within {timeout_s:.0f} s. See {log}.")
        cause = error.reason if isinstance(error, CellError) else str(error)
        return ScriptRun(problem=f"It could not be tried: {cause}")
    if len(epochs) != EPOCHS * ranks:
        return ScriptRun(problem=f"It failed when it was tried. See {log}.")
    later = [epoch for epoch in epochs if epoch.number > 1]  # the first starts the workers
    return ScriptRun(ranks * sum(epoch.samples for epoch in later) / sum(epoch.seconds for epoch in later))


def seal_tried_script(results: Results) -> None:
    """Seal a script of format 2, which has no seal, if the note of its test run proves it to be unedited."""
    path, note = results.advice[1], read_note(_note_path(results), ScriptRunNote)
    if path.is_symlink() or not (path.is_file() and note) or editable.is_unedited(path):
        return
    text, key = path.read_bytes().decode(*editable.ENCODING), note["key"]
    if any(digest(text, record.stem) == key for record in results.records.glob("*.json")):
        editable.write_sealed(path, text)


def _note_path(results: Results) -> Path:
    return results.folder / "rounds" / "trial.json"


def _torchrun(ranks: int) -> list[str]:
    if ranks == 1:
        return []
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = "--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *address]


@contextlib.contextmanager
def _store(plan: Plan, planned: PlannedCell, log: Path) -> Iterator[tuple[Store, dict[str, str]]]:
    """Yield a temporary place on the storage that was timed, with the variables that reach it."""
    storage = plan.config.storage[planned.cell.storage]
    if storage.kind == "local":
        with scratch_folder((storage.folder() or plan.results.folder).absolute()) as folder:
            yield Store(str(folder / "store")), dict(os.environ)
        return
    from loaderbench.storage import embedded  # boto3 is slow to import
    from loaderbench.storage.bucket import Bucket
    from loaderbench.storage.trial_folder import trial_folder

    if storage.kind == "s3":
        with trial_folder(bucket := Bucket.from_settings(storage)) as url:
            yield Store(url, bucket.access()), dict(os.environ)
        return
    with serve(plan, planned, 0, log.with_suffix(".storage.log")) as data:
        assert data.s3
        variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        variables |= credential_variables(data.s3) | {"no_proxy": "127.0.0.1"}
        with trial_folder(Bucket.with_access(data.s3, embedded.BUCKET)) as url:
            yield Store(url, data.s3), variables
