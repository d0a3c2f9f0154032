"""Judge each of the paper's 26 claims by a rule that was fixed before measuring."""

from dataclasses import dataclass

import pandas as pd

from loaderbench.analysis.claims import filtering, method, model, network, scaling
from loaderbench.analysis.claims.cells import Cells, MeasuredCell, MissingCells, paper_cells
from loaderbench.analysis.claims.paper import OTHER_LOADER, REPORTED
from loaderbench.analysis.claims.rules import Claim, ClaimResult
from loaderbench.analysis.claims.wording import DIRECT, PROXY
from loaderbench.analysis.tables.summary import SPEED_COLUMNS
from loaderbench.analysis.tables.versions import effective_methods, is_superseded, main_method
from loaderbench.config.schema import Config

LEAST_AGREEMENT = 0.9
PROXY_SHARE = 0.5  # of a verdict's cells, from which a substitute makes it one by proxy
_MODULES = (filtering, method, model, network, scaling)
_MEMBERS = [member for module in _MODULES for member in vars(module).values()]
CLAIMS = sorted((member for member in _MEMBERS if isinstance(member, Claim)), key=lambda claim: claim.number)


@dataclass(frozen=True)
class Judgement:
    verdict: str
    measured: str
    notes: list[str]
    is_settled: bool = False
    basis: str = ""
    ours: str = ""


def judge(rows: pd.DataFrame, config: Config) -> pd.DataFrame:
    """Return claims.csv, from the rows of measurements.csv."""
    machines = rows["machine"].value_counts(dropna=False).index
    rows = rows[rows["machine"].isin(machines[:1])]
    exclusions = [f"Only the records from {machines[0]} count."] if len(machines) > 1 else []
    methods = effective_methods(rows)
    if methods.nunique() > 1:
        exclusions.append(f"Only the cells of method {main_method(rows)} count.")
        rows = rows[methods == main_method(rows)]
    measured = paper_cells(rows[~is_superseded(rows)], config)
    table = []
    for claim in CLAIMS:
        sustained = _judge(claim, Cells(measured, SPEED_COLUMNS["sustained"]))
        paper = _judge(claim, Cells(measured, SPEED_COLUMNS["paper"]))
        if paper.measured != sustained.measured:
            sustained.notes.append(f"By the paper's estimator: {paper.measured or 'too few batches'}.")
        table.append(
            {
                "claim": claim.number,
                "statement": claim.statement,
                "verdict": sustained.verdict,
                "paper_verdict": paper.verdict,
                "measured": sustained.measured,
                "note": " ".join(sustained.notes + exclusions),
                "settled": sustained.is_settled,
                "basis": sustained.basis,
                "paper": REPORTED[claim.number].result,
                "ours": sustained.ours,
            }
        )
    return pd.DataFrame(table)


def _judge(claim: Claim, cells: Cells) -> Judgement:
    cells = cells.where(device="cuda") if claim.needs_gpu else cells
    if claim.needs_gpu and not cells:
        return Judgement("not testable", "", ["It rests on a GPU's step time, and no cell ran on a GPU."])
    try:
        result = claim.rule(cells)
    except MissingCells:
        return Judgement("not testable", "", [f"It needs {claim.needs}."])

    verdict, is_settled, doubt = _verdict(result)
    proxies, differences = _departures(cells.used, claim)
    notes = [note for note in (doubt, result.note) if note]
    if proxies:
        notes.append(f"Proxy: {'; '.join(proxies)}.")
    if differences:
        notes.append(f"Unlike the paper: {'; '.join(differences)}.")
    if any(cell.settings["outdated"] for cell in cells.used):
        notes.append("It rests on outdated cells.")
    return Judgement(verdict, result.measured, notes, is_settled, PROXY if proxies else DIRECT, result.ours)


def _verdict(result: ClaimResult) -> tuple[str, bool, str]:
    """Return the verdict, whether more repetitions would leave it as it is, and why it is in doubt."""
    for name, holds in (("confirmed", result.confirmed), ("contradicted", result.contradicted)):
        if holds[0] and holds[1:].mean() >= LEAST_AGREEMENT:
            return name, True, ""
        if holds[0]:
            return "inconclusive", False, f"Too noisy: it is {name} in only {holds[1:].mean():.0%} of draws."
    if not result.is_complete:
        return "inconclusive", False, "Neither rule holds, and these cells cannot settle it."
    share = (~result.confirmed & ~result.contradicted)[1:].mean()
    if share >= LEAST_AGREEMENT:
        return "inconclusive", True, "Its value lies between the two rules' thresholds."
    return "inconclusive", False, f"Too noisy: it lies between the thresholds in only {share:.0%} of draws."


def _departures(used: set[MeasuredCell], claim: Claim) -> tuple[list[str], list[str]]:
    """List how the cells depart from the paper's: in what the verdict rests on, and in lesser ways."""
    cells = [cell.settings for cell in used]
    counts = {
        "stand-in data": sum(cell["provenance"] == "standin" for cell in cells),
        "ranks that share a GPU or the CPU": sum(cell["gpus"] < cell["ranks"] > 1 for cell in cells),
        "an emulated network": sum(cell["is_emulated"] for cell in cells),
        OTHER_LOADER: sum(cell["library"] == "deeplake" for cell in cells),
    }
    if own := REPORTED[claim.number].proxy:
        counts[own] = len(cells)
    proxies = [name for name, count in counts.items() if count >= PROXY_SHARE * len(cells)]
    differences = [name for name, count in counts.items() if count and name not in proxies]
    if not claim.needs_gpu and any((cell["device"], cell["consumer"]) != ("cuda", "model") for cell in cells):
        departures = proxies if REPORTED[claim.number].includes_step else differences
        departures.append("no model on a GPU")
    return proxies, differences
