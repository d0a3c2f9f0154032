"""Write the script of a text loader, its modules, and the text in its format."""

import os
import shutil
from pathlib import Path
from typing import Any

import jinja2

from loaderbench.advise import editable
from loaderbench.advise.export import LISTS, PACKAGE, SCRIPT
from loaderbench.advise.modules import check_is_ours, imports_of, write_modules
from loaderbench.advise.question import DATASET, built_in_named
from loaderbench.advise.script import install_line
from loaderbench.analysis.tables import guarantees
from loaderbench.config.cells import Cell
from loaderbench.config.text import TextSettings
from loaderbench.datasets.ingest import ingest
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError
from loaderbench.files import atomic_path, digest
from loaderbench.harness.install.addons import addon_folders
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.jobs.rules.prepare import log_findings, write_copy
from loaderbench.libraries import built_in
from loaderbench.libraries.text import FACTS, TOKENIZER
from loaderbench.plan.plan import Plan
from loaderbench.records import CellError
from loaderbench.system.scratch import scratch_folder
from loaderbench.worker.task import ScriptTask

TEMPLATE = Path(__file__).with_name("use_loader.py.jinja")
TRIAL_S = 120


def cell_of(plan: Plan, library: str) -> Cell:
    return next(planned.cell for planned in plan.cells if planned.cell.library == library)


def files_of(plan: Plan, cell: Cell) -> str:
    """Name the folder of the converted text, so that a script never gets that of other settings."""
    settings = plan.config.datasets[DATASET].model_dump(exclude={"limit_tokens"}, exclude_defaults=True)
    return f"{LISTS}/{cell.library}-{digest(settings)}"


def install_command(plan: Plan, cell: Cell) -> str:
    uses_bucket = plan.config.storage[cell.storage].kind != "local"
    environment = plan.adapter_of(cell).environment
    return install_line(["torch", "numpy"], environment, plan.addons_of(cell), uses_bucket)


def write_code(plan: Plan, cell: Cell, folder: Path) -> Path:
    """Write the script and its modules, and return the script's path. An edited one is never touched."""
    check_is_ours(folder / PACKAGE)
    module, settings = str(plan.adapter_of(cell).code.built_in), plan.config.datasets[DATASET]
    adapter = built_in(module)
    assert isinstance(settings, TextSettings)
    text = jinja2.Template(TEMPLATE.read_text("utf-8"), trim_blocks=True, keep_trailing_newline=True).render(
        label=adapter.label,
        install=install_command(plan, cell),
        module=module,
        files=files_of(plan, cell),
        adapter=adapter.__name__,
        resumes=adapter.resumes,
        length=settings.length,
        weights=settings.mix.weights,
        global_batch_size=cell.batch_size * cell.ranks,
        workers=cell.workers,
        most_ranks=2 * cell.ranks,
    )
    editable.write_sealed(path := editable.place_for(folder / SCRIPT), text)
    write_modules(folder / PACKAGE, [name for file in folder.glob("*.py") for name in imports_of(file)], ())
    return path


def write_files(plan: Plan, cell: Cell, samples: Path, folder: Path) -> None:
    """Convert tokenised text into the export's folder, in place of what an earlier export left there."""
    log = plan.results.log("rounds", "export")
    with atomic_path(folder / files_of(plan, cell)) as files:
        files.mkdir()
        try:
            write_copy(plan, plan.adapter_of(cell), DATASET, samples, files / "data", log, {})
        except CellError as error:
            raise UserError(f"the text could not be converted: {error.reason}") from None
        for name in (TOKENIZER, FACTS):
            shutil.copyfile(samples / name, files / name)


def try_script(plan: Plan, cell: Cell) -> str:
    """Export the sample to a temporary folder, run the script there, and say what became of it."""
    adapter, log = plan.adapter_of(cell), plan.results.log("rounds", "use_loader")
    try:
        with scratch_folder(plan.results.folder.absolute()) as folder:
            script, python = write_code(plan, cell, folder), adapter.interpreter()
            write_files(plan, cell, plan.samples_folder(DATASET), folder)
            addons = os.pathsep.join(map(str, addon_folders(plan.addons_of(cell), adapter.environment)))
            task = ScriptTask([str(python), str(script)], folder, {"PYTHONPATH": addons, "HOME": str(folder)})
            [status] = Launcher(python, log, TRIAL_S).run("script", task)
    except (CellError, UserError) as error:
        return f"It could not be tried: {getattr(error, 'reason', error)}"
    return f"It failed when it was tried. See {log}." if status else "It ran on the sample."


def export(plan: Plan, advised: str, folder: Path, changes: dict[str, Any]) -> str:
    """Convert all of the text for the advised loader, or for another, and return the text to print."""
    if others := sorted(changes.keys() - {"library"}):
        raise UserError(f"text takes no --{others[0].replace('_', '-')}. Leave it out.")
    library = built_in_named(changes.get("library", advised), "--library", "text")
    rows = guarantees.read_table(plan.results.folder)
    rows = rows[(rows["library"] == library) & (rows["outcome"] != "unsupported")]
    if rows.empty:
        raise UserError(f"--library: the advice did not run {library} on this text. Choose one that it did.")
    cell = cell_of(plan, library)
    settings = plan.config.datasets[DATASET].model_copy(update={"limit_tokens": None})
    for part in settings.parts:
        if not part.is_remote and folder.resolve().is_relative_to(part.folder.resolve()):
            raise UserError(f"{folder} lies inside your data, which is only read. Give another --to.")
    script = write_code(plan, cell, folder)
    with scratch_folder(folder.absolute()) as scratch:
        summary = ingest(settings, locate(settings), scratch / "samples")
        log_findings("your text", summary)
        write_files(plan, cell, scratch / "samples", folder)
    counts = f"{summary.files:,} documents in {summary.count:,} rows"
    lines = [f"Wrote {folder / files_of(plan, cell)}, with {counts}, for {script}."]
    if failed := list(rows.loc[rows["outcome"] == "fails", "guarantee"]):
        lines.append(f"Warning: on the sample, {library} failed {', '.join(failed)}.")
    return "\n".join([*lines, f"Install: {install_command(plan, cell)}"])
