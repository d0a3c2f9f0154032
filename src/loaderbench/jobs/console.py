"""What a run says before its first job and after its last."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from loaderbench.config.cells import NAMED_CONDITIONS, is_condition
from loaderbench.errors import did_you_mean
from loaderbench.files import IS_INSTALLED
from loaderbench.harness.cache import cache_dir
from loaderbench.harness.environments import Environment, bytes_to_build
from loaderbench.jobs.preflight.machine import DiskNeed
from loaderbench.plan.adapters import NOT_ASKED
from loaderbench.plan.plan import Plan
from loaderbench.terminal import format_bytes, format_duration

if TYPE_CHECKING:
    import pandas as pd

CLAIM_HEADINGS = {
    "held": "Held",
    "failed": "Did not hold",
    "recurred": "Recurred by proxy",
    "absent": "Did not recur here, by proxy",
    "between": "Between the thresholds",
}
LONGEST_LIST = 8
RUN_COMMAND = ["loaderbench", "run"] if IS_INSTALLED else ["scripts/run.sh"]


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
    if unasked := [name for name, adapter in plan.adapters.items() if adapter.unavailable == NOT_ASKED]:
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


def costs(seconds: float, needs: Iterable[DiskNeed]) -> list[str]:
    """Return the lines of a dry run that estimate its time and disk."""
    parts = [f"{format_bytes(size)} for {purpose}" for _, purpose, size in needs if size]
    return [
        f"Time:     roughly {format_duration(seconds)} on two cores, apart from any download",
        f"Disk:     {'about ' + ', '.join(parts) if parts else 'no new environments or copies'}",
    ]


def closing(plan: Plan, files: Sequence[Path]) -> str:
    """Say what the run found, and where its results are."""
    from loaderbench.analysis import claims, run_warnings, summary, tables  # pandas is slow to import
    from loaderbench.analysis.folder import in_experiment

    speed, everything = plan.config.speed, tables.measurements(plan)
    parts = [
        f"{name}: {speed} speed in samples/s, median of {plan.config.repetitions}\n"
        + summary.speed_table(summary.summary(everything[in_experiment(everything, name)], speed))
        for name in plan.requested
        if name != "appendix" or len(plan.requested) == 1
    ]
    measurements = everything[in_experiment(everything, *plan.requested)]
    if measurements["resume_s"].notna().any():
        resumed = summary.cell_estimates(measurements[measurements["resume"]], "resume_s")
        parts.append(f"Seconds to the first batch after a resume\n{summary.speed_table(resumed)}")
    cells = summary.summary(measurements, speed)
    if warnings := run_warnings.run_warnings(measurements):
        parts.append("\n".join(f"Warning: {warning}" for warning in warnings))

    lines = [f"Cells:    {_counted(cells['status'])}"]
    troubled = measurements[measurements["status"] != "ok"].drop_duplicates(["library", "status"])
    lines += [
        f"  {row.library} {row.status}: {row.reason}" for row in troubled.head(LONGEST_LIST).itertuples()
    ]
    if measurements["status"].isin(["failed", "timeout", "unavailable"]).any():
        lines.append("  To measure those that did not finish again, add --config retry=true")
    if retried := measurements["failed_attempts"].sum():
        attempts = f"{retried:,} earlier attempt{'s' * int(retried > 1)}"
        lines.append(f"Retried:  {attempts} did not finish; see `failed_attempts`")
    if outdated := sum(planned.outdated for planned in plan.cells):
        lines.append(
            f"Outdated: {outdated:,} cell{'s' * (outdated > 1)} that an earlier version measured. "
            "To measure again, add --config refresh=true"
        )
    lines += _pair_lines(summary.comparisons(cells))
    lines += _claim_lines(claims.judge(everything, plan.config))
    lines += [f"Figures:  {plan.results.figures.absolute()}", f"Tables:   {plan.results.folder.absolute()}"]
    if plan.results.report.exists():
        lines.append(f"Report:   {plan.results.report.absolute()}")
    if standins := measurements.loc[measurements["provenance"] == "standin", "dataset"].unique().tolist():
        command = [*RUN_COMMAND, "download", *(["--configfile", *map(_short, files)] if files else [])]
        lines.append(
            f"Stand-ins took the place of {' and '.join(standins)}. For the real data: {shlex.join(command)}"
        )
    if "ok" not in set(cells["status"]):
        lines.append(
            "No cell is ok, so this run has no speeds. The reasons are above, and in measurements.csv."
        )
    return "\n\n".join(["", *parts, "\n".join(lines)])[1:]


def _pair_lines(pairs: "pd.DataFrame") -> list[str]:
    """Count the verdicts on pairs of libraries, and say what would decide the rest."""
    pairs = pairs[pairs["library"] < pairs["against"]]
    if pairs.empty:
        return []
    lines = [f"Pairs:    {_counted(pairs['verdict'].replace(['faster', 'slower'], 'differ'))}"]
    if len(needed := pairs["repetitions_to_decide"].dropna().astype(int)):
        count = int(needed.quantile(0.5, "higher"))
        lines.append(f"  About {count} repetitions would decide {(needed <= count).sum():,} more")
    return lines


def _claim_lines(judged: "pd.DataFrame") -> list[str]:
    """Count the verdicts on the paper's claims, and name those that held and those that did not."""
    from loaderbench.analysis.claims.wording import BY_PROXY, PROXY, outcome_of

    if judged["settled"].sum() == 0 and (judged["verdict"] == "not testable").mean() > 0.9:
        return []  # it was no run of the paper's experiments
    lines = [f"Claims:   {_counted(judged['verdict'])}; {judged['settled'].sum()} settled"]
    claims = judged.to_dict("records")
    for outcome, heading in CLAIM_HEADINGS.items():
        named = [claim for claim in claims if outcome_of(claim) == outcome]
        lines += [f"  {heading}:"] * bool(named)
        lines += [f"    {claim['claim']:2}. {claim['statement']}" for claim in named]
    if (judged.loc[judged["settled"], "basis"] == PROXY).any():
        lines.append(f"  {BY_PROXY} claims.csv names each.")
    return lines


def _counted(names: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common())


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
