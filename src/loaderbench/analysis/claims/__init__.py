"""The paper's 26 claims, each judged by a rule that was fixed before measuring."""

from dataclasses import dataclass

import pandas as pd

from loaderbench.analysis.claims import filtering, method, model, network, scaling
from loaderbench.analysis.claims.cells import Cells, Measured, MissingCells, cells_of
from loaderbench.analysis.claims.rules import Claim
from loaderbench.analysis.spread import FEWEST_TO_DIFFER
from loaderbench.analysis.tables import SPEED_COLUMNS
from loaderbench.analysis.versions import adapter_age, main_method, method_groups
from loaderbench.config.schema import Config

LEAST_AGREEMENT = 0.9
CLAIMS = sorted(
    (
        member
        for module in (filtering, method, model, network, scaling)
        for member in vars(module).values()
        if isinstance(member, Claim)
    ),
    key=lambda claim: claim.number,
)


@dataclass(frozen=True)
class Judgement:
    verdict: str
    measured: str
    notes: list[str]


def judge(rows: pd.DataFrame, config: Config) -> pd.DataFrame:
    """claims.csv, from the rows of measurements.csv."""
    machines = rows["machine"].value_counts(dropna=False).index
    rows = rows[rows["machine"].isin(machines[:1])]
    alone = [f"Only the records from {machine} count." for machine in machines[:1] if len(machines) > 1]
    if len(rows) and (methods := method_groups(rows)).nunique() > 1:
        alone.append(f"Only the cells of method {main_method(rows)} count.")
        rows = rows[methods == main_method(rows)]
    measured = cells_of(rows[adapter_age(rows) == 0], config)
    table = []
    for claim in CLAIMS:
        ours = _judge(claim, Cells(measured, SPEED_COLUMNS["sustained"]))
        theirs = _judge(claim, Cells(measured, SPEED_COLUMNS["paper"]))
        other = f"By the paper's estimator: {theirs.measured or 'too few batches'}."
        table.append(
            {
                "claim": claim.number,
                "statement": claim.statement,
                "verdict": ours.verdict,
                "paper_verdict": theirs.verdict,
                "measured": ours.measured,
                "note": " ".join(ours.notes + [other] * (theirs.measured != ours.measured) + alone),
            }
        )
    return pd.DataFrame(table)


def _judge(claim: Claim, cells: Cells) -> Judgement:
    if claim.needs_gpu:
        cells = cells.where(device="cuda")
        if not cells:
            return Judgement("not testable", "", ["It rests on a GPU's step time, and no cell ran on a GPU."])
    try:
        finding = claim.rule(cells)
    except MissingCells:
        return Judgement("not testable", "", [f"It needs {claim.needs}."])

    verdict, doubt = "inconclusive", "Neither rule holds."
    repetitions = min(cell.repetitions for cell in cells.used)
    if repetitions < FEWEST_TO_DIFFER:
        doubt = f"A verdict needs {FEWEST_TO_DIFFER} repetitions, not {repetitions}."
    else:
        for name, holds in (("confirmed", finding.confirmed), ("contradicted", finding.contradicted)):
            if holds[0] and holds[1:].mean() >= LEAST_AGREEMENT:
                verdict, doubt = name, ""
            elif holds[0]:
                doubt = f"It would be {name}, but in only {holds[1:].mean():.0%} of resamples."
    proxies = _proxies(cells.used, claim)
    notes = [doubt, finding.note, f"Proxy: {'; '.join(proxies)}." if proxies else ""]
    if any(cell.rows["outdated"].any() for cell in cells.used):
        notes.append("It rests on outdated cells.")
    return Judgement(verdict, finding.measured, list(filter(None, notes)))


def _proxies(used: set[Measured], claim: Claim) -> list[str]:
    """Where the cells differ from the paper's in kind."""
    cells = [cell.settings for cell in used]
    proxies = {
        "stand-in data": any(cell["provenance"] == "standin" for cell in cells),
        "no model on a GPU, where the paper trained one": not claim.needs_gpu
        and any((cell["device"], cell["consumer"]) != ("cuda", "model") for cell in cells),
        "ranks that share a GPU or the CPU": any(cell["gpus"] < cell["ranks"] > 1 for cell in cells),
        "an emulated network": any(cell["is_emulated"] for cell in cells),
        "Deep Lake 4 in a DataLoader, where the paper had a closed C++ loader": any(
            cell["library"] == "deeplake" for cell in cells
        ),
    }
    return [name for name, applies in proxies.items() if applies]
