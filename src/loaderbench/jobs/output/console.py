"""What a run says before its first job and after its last."""

import csv
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from loaderbench.config.cells import NAMED_CONDITIONS, is_condition
from loaderbench.config.datasets import OfficialSettings
from loaderbench.errors import did_you_mean, own_command
from loaderbench.harness.install.cache import cache_dir
from loaderbench.harness.install.environments import Environment, bytes_to_build
from loaderbench.jobs.planning import given_options
from loaderbench.jobs.preflight.machine import DiskNeed
from loaderbench.plan.plan import Plan
from loaderbench.records import UNFINISHED
from loaderbench.terminal import format_bytes, format_count, format_duration

if TYPE_CHECKING:
    import pandas as pd

LONGEST_LIST = 8
LONGEST_TABLE = 20  # lines
RETRY_HINT = "  To measure those that did not finish again, add --config retry=true"


def opening(plan: Plan, files: Sequence[Path], notices: list[str], environments: list[Environment]) -> str:
    """Say what the run is about to do."""
    cells = plan.cells_in(*plan.requested)
    measured = plan.pending_cells()
    unsupported = sum(bool(planned.unsupported) for planned in cells)
    lines = [
        f"Config:   {plan.config.name} ({', '.join(map(_short, files)) or 'the default'})",
        f"Results:  {plan.results.folder.absolute()}",
    ]
    if plan.requested:
        lines.append(
            f"Cells:    {len(measured):,} to measure in {len(plan.pending):,} jobs, "
            f"{len(cells) - len(measured) - unsupported:,} measured before, "
            f"{unsupported:,} unsupported"
        )
    if missing := [environment.lock for environment in set(environments) if not environment.is_ready()]:
        lines.append(
            f"To build: environments for {', '.join(sorted(missing))}: "
            f"about {bytes_to_build(environments) / 1e9:.1f} GB in {cache_dir()}"
        )
    lines += [
        f"Uploads:  below s3://{place.bucket}/{place.prefix}, each copy after naming its size; "
        "`clean_remote` removes them"
        for place in plan.pending_buckets().values()
    ]
    if plan.variables and plan.pending:
        lines.append(f"Tuned by: {', '.join(plan.variables)}, which the loaders inherit and the records note")
    if unasked := [name for name, adapter in plan.adapters.items() if adapter.awaits_build]:
        lines.append(
            f"Plugins:  {', '.join(unasked)} cannot be loaded before a build, so all cells count as new"
        )
    if plan.changed and plan.pending:
        lines.append(f"Changed:  {', '.join(plan.changed[:LONGEST_LIST])}, so what used it is measured again")
    if plan.edited and plan.pending:
        lines.append(
            f"Warning: loaderbench's source for {', '.join(plan.edited)} was edited, and keeps its version. "
            "New records note that, and earlier ones still count. See CONTRIBUTING.md."
        )
    lines += [
        f"Warning: the `unsupported` of {name} has no effect for its "
        f"{did_you_mean('condition', key, NAMED_CONDITIONS)} Or give a value in lower case, as in workers=0."
        for name, adapter in plan.adapters.items()
        for key in adapter.declared.unsupported
        if not is_condition(key)
    ]
    return "\n".join([*lines, *notices, ""])


def damage_lines(damage: Mapping[Path, str]) -> list[str]:
    """Name the folders whose markers are given, and say why each is made again."""
    return [f"Damaged:  {marker.parent} is made again, since {reason}" for marker, reason in damage.items()]


def costs(seconds: float, needs: Iterable[DiskNeed]) -> list[str]:
    """Return the lines of a dry run that estimate its time and disk."""
    parts = [f"{format_bytes(size)} for {purpose}" for _, purpose, size in needs if size]
    return [
        f"Time:     roughly {format_duration(seconds)} on two cores, apart from any download",
        f"Disk:     {'about ' + ', '.join(parts) if parts else 'no new environments or copies'}",
    ]


def closing(plan: Plan, files: Sequence[Path], assignments: Sequence[str]) -> str:
    """Say in short what the run found, and last where its report is."""
    # These are imported late, since pandas is slow to import.
    from loaderbench.analysis import claims, run_warnings
    from loaderbench.analysis.tables import guarantees, raw_tables, summary
    from loaderbench.analysis.tables.folder import in_experiment
    from loaderbench.analysis.tables.rivals import as_rivals, is_raced

    speed = plan.config.speed
    everything = raw_tables.measurements(plan)
    measurements = everything[in_experiment(everything, *plan.requested)]
    cells = summary.summary(measurements, speed)
    parts = []
    if len(judged := guarantees.table(plan, plan.cells_in(*plan.requested))):
        parts.append(f"The worst outcomes. guarantees.csv has the evidence\n{guarantees.as_text(judged)}")
    raced = cells[is_raced(cells)]
    if len(plan.requested) == 1 and len(raced):  # the speeds of several experiments are left to the report
        title = f"{plan.requested[0]}: {speed} speed in {plan.unit}/s, median of {plan.config.repetitions}"
        parts.append(f"{title}\n{summary.speed_table(raced)}")
        if measurements["resume_s"].notna().any():
            resumed = summary.cell_estimates(measurements[measurements["resume"]], "resume_s")
            parts.append(f"Seconds to the first batch after a resume\n{summary.speed_table(resumed)}")
    parts = [table for table in parts if table.count("\n") < LONGEST_TABLE]
    if warnings := run_warnings.run_warnings(measurements, plan.config.datasets):
        parts.append("\n".join(f"Warning: {warning}" for warning in warnings))

    lines = [f"Cells:    {_counted(cells['status'])}"]
    troubled = as_rivals(measurements)[measurements["status"] != "ok"].drop_duplicates(["rival", "status"])
    lines += [f"  {row.rival} {row.status}: {row.reason}" for row in troubled.head(LONGEST_LIST).itertuples()]
    if measurements["status"].isin(UNFINISHED).any():
        lines.append(RETRY_HINT)
    if retried := measurements["failed_attempts"].sum():
        attempts = format_count(retried, "earlier attempt")
        lines.append(f"Retried:  {attempts} did not finish; see `failed_attempts`")
    lines += _outdated_lines(plan)
    lines += _pair_lines(summary.comparisons(cells))
    lines += _claim_lines(claims.judge(everything, plan.config))
    standins = measurements.loc[measurements["provenance"] == "standin", "dataset"].unique().tolist()
    if standins:
        lines.append(f"Data:     stand-ins took the place of {' and '.join(standins)}")
    if any(isinstance(plan.config.datasets[name], OfficialSettings) for name in standins):
        lines.append(f"  For the real data: {_download_command(files, assignments)}")
    if "ok" not in set(cells["status"]):
        lines.append(
            "No cell is ok, so this run has no speeds. The reasons are above, and in measurements.csv."
        )
    parts.append("\n".join([*lines, _last_line(plan)]))
    return "\n" + "\n\n".join(parts)


def nothing_to_do(plan: Plan) -> str:
    """Say that nothing is missing, and where the report is. The records would take long to count."""
    lines = ["Nothing to be done: all that you asked for is there."]
    table = plan.results.folder / "summary.csv"
    if plan.requested and table.exists():
        with table.open(newline="", encoding="utf-8", errors="replace") as file:
            statuses = [row.get("status") or "unknown" for row in csv.DictReader(file)]
        lines.append(f"Cells:    {_counted(statuses)}")
        if any(status in UNFINISHED for status in statuses):
            lines.append(RETRY_HINT)
        lines += [*_outdated_lines(plan), _last_line(plan)]
    return "\n".join(lines)


def _outdated_lines(plan: Plan) -> list[str]:
    if not (outdated := sum(planned.outdated for planned in plan.cells)):
        return []
    return [
        f"Outdated: {format_count(outdated, 'cell')} that an earlier version measured. "
        "To measure again, add --config refresh=true"
    ]


def _last_line(plan: Plan) -> str:
    """Name the report, unless the target was the tables alone and they are newer."""
    report, table = plan.results.report, plan.results.folder / "summary.csv"
    if report.exists() and not (table.exists() and table.stat().st_mtime > report.stat().st_mtime):
        return f"Report:   {report.absolute()}"
    return f"Tables:   {plan.results.folder.absolute()}"


def _download_command(files: Sequence[Path], assignments: Sequence[str]) -> str:
    """Return the command that downloads the data to where this run's config looks for it."""
    words = []
    if {"--directory", "-d"}.isdisjoint(given_options()):
        names = list(map(_short, files))
    else:
        names = list(map(str, files))
        words += ["--directory", str(Path.cwd())]
    if names:
        words += ["--configfile", *names]
    if assignments:
        words += ["--config", *assignments]
    return f"{own_command()} {shlex.join(['run', 'download', *words])}"


def _pair_lines(pairs: "pd.DataFrame") -> list[str]:
    """Count the verdicts on pairs of libraries, and say what would decide the rest."""
    pairs = pairs[pairs["library"] < pairs["against"]]
    if pairs.empty:
        return []
    lines = [f"Pairs:    {_counted(pairs['verdict'].replace(['faster', 'slower'], 'differ'))}"]
    needed = pairs["repetitions_to_decide"].dropna().astype(int)
    if len(needed):
        count = int(needed.quantile(0.5, "higher"))
        lines.append(f"  About {count} repetitions would decide {(needed <= count).sum():,} more")
    return lines


def _claim_lines(judged: "pd.DataFrame") -> list[str]:
    """Count the verdicts on the paper's claims in the report's words, and name those that do not hold."""
    from loaderbench.analysis.claims.wording import BY_PROXY, OUTCOMES, PROXY, outcome_of, tallied

    if judged["settled"].sum() == 0 and (judged["verdict"] == "not testable").mean() > 0.9:
        return []  # it was no run of the paper's experiments
    lines = [f"Claims:   {', '.join(tallied(judged, *OUTCOMES))}"]
    failed = (claim for claim in judged.to_dict("records") if outcome_of(claim) == "failed")
    lines += [f"  Claim {claim['claim']} does not hold: {claim['statement']}" for claim in failed]
    if (judged.loc[judged["settled"], "basis"] == PROXY).any():
        lines.append(f"  {BY_PROXY}")
    return lines


def _counted(names: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common())


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
