"""Say which library wins a contest, by how much over the DataLoader, how surely, and why."""

from itertools import combinations

from loaderbench.analysis.statistics.estimates import MOST_REPETITIONS, Estimate
from loaderbench.analysis.tables.summary import format_speed, standings
from loaderbench.config.cells import USUAL_SETTINGS
from loaderbench.report.page.baseline import baseline_among, ratio_of
from loaderbench.report.page.contests import name_of, settings_of
from loaderbench.report.page.notes import Cell, cautions
from loaderbench.report.page.sentences import Takeaway, format_ratio, listed
from loaderbench.report.style import Style

MOST_NAMES = 3
SURENESS = {
    "faster": "It is surely faster than {}",
    "equivalent": "It is equivalent to {}",
    "undecided": "Whether it is faster than {} is undecided",
}


def leader(best: list[Cell], where: str, style: Style) -> Takeaway:
    """Say which library leads, given the best cell of each, fastest first."""
    first, baseline = best[0], baseline_among(best)
    name = _cautious_name(first, style)
    reached = f"reached {format_speed(first['median'])} samples/s ({', '.join(settings_of(first, style))})"
    if len(best) == 1:
        return Takeaway(f"{name} {reached} {where}.")

    standing = standings(list(map(Estimate.from_row, best)))
    leaders = [cell for cell, word in zip(best, standing, strict=True) if word != "slower"]
    is_open = "undecided" in standing
    # The DataLoader is the measure of a lead, unless it leads or did not run.
    other = baseline if baseline and baseline is not first else best[1]
    ratio, other_name = ratio_of(first, other), _rival_name(other, baseline, style)
    lead = f"at {format_ratio(ratio.value)} times the speed of {other_name}"
    if len(leaders) == 1:
        headline = f"{name} is the fastest of {len(best)} loaders {where}, {lead}."
    elif baseline and any(cell is baseline for cell in leaders):
        dataloader = _rival_name(baseline, baseline, style)
        headline = f"Of {len(best)} loaders {where}, none is surely faster than {dataloader}."
    elif is_open:
        headline = f"{name} was the fastest of {len(best)} loaders {where}, {lead}."
    else:
        headline = f"{_some_names(leaders, style)} are equivalent, and lead {len(best)} loaders {where}."

    interval = f"{format_ratio(ratio.low)} to {format_ratio(ratio.high)}"
    detail = f"{name} {reached}. {SURENESS[ratio.verdict].format(other_name)}: "
    detail += f"the ratio is {format_ratio(ratio.value)}, with a 95% interval of {interval}."
    if is_open:
        detail += f" Between {_some_names(leaders, style)} it is undecided{_remedy(leaders)}."
    return Takeaway(headline, detail)


def cause(best: list[Cell], style: Style) -> Takeaway | None:
    """Split the gap from the fastest to the slowest into its factors: CPU time a sample, and busy cores."""
    ends = first, last = best[0], best[-1]
    costs = [cell["cpu_s_per_1k"] for cell in ends]
    if ratio_of(first, last).verdict != "faster" or not all(cost > 0 for cost in costs):
        return None
    cores = [cell["median"] * cell["cpu_s_per_1k"] / 1000 for cell in ends]
    why = "spends less CPU time on a sample" if costs[1] / costs[0] >= cores[0] / cores[1] else "waits less"
    return Takeaway(
        f"{_cautious_name(first, style)} leads {_cautious_name(last, style)} mainly because it {why}.",
        f"A sample takes it {costs[0]:.2g} ms of CPU against {costs[1]:.2g}, "
        f"and it keeps {cores[0]:.1f} cores busy against {cores[1]:.1f}.",
    )


def soonest_resume(soonest: list[Cell], where: str, style: Style) -> Takeaway:
    """Say which libraries resume exactly and how soon, given the best cell of each, soonest first."""
    ends = soonest[0], soonest[-1]
    first, last = (name_of(cell, style) for cell in ends)
    least, most = (f"{cell['median']:,.2f}" for cell in ends)
    meaning = "That is the time to set up, restore the state and deliver a batch"
    if len(soonest) == 1:
        return Takeaway(f"{first} resumes exactly {where}, in {least} s.", f"{meaning}.")
    headline = f"{len(soonest)} libraries resume exactly {where}, in {least} to {most} s."
    return Takeaway(headline, f"{meaning}, from that of {first} to that of {last}.")


def _cautious_name(cell: Cell, style: Style) -> str:
    notes = cautions(cell)
    return name_of(cell, style) + (f" ({', '.join(notes)})" if notes else "")


def _rival_name(cell: Cell, baseline: Cell | None, style: Style) -> str:
    if cell is not baseline:
        return _cautious_name(cell, style)
    decoder = f" with {cell['decoder']}" if cell["decoder"] != USUAL_SETTINGS["decoder"] else ""
    return f"the {cell['tuning']} DataLoader{decoder}" + (" (outdated)" if cell["outdated"] else "")


def _some_names(cells: list[Cell], style: Style) -> str:
    names = [_cautious_name(cell, style) for cell in cells]
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1} others"]
    return listed(names)


def _remedy(leaders: list[Cell]) -> str:
    needed = max(ratio_of(*pair).repetitions_to_decide() or 0 for pair in combinations(leaders, 2))
    return f", and about {needed} repetitions would decide it" if needed < MOST_REPETITIONS else ""
