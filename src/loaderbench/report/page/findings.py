"""Say what the speeds show, in plain sentences and in the chart that leads the page."""

from collections import Counter
from typing import NamedTuple

import pandas as pd

from loaderbench.analysis.tables.versions import is_superseded, main_method
from loaderbench.report.page.chart import Chart
from loaderbench.report.page.contests import Contest, contests, resume_chart, resume_contests, speed_chart
from loaderbench.report.page.effects import effects, estimator_bias
from loaderbench.report.page.leaders import cause, leader, soonest_resume
from loaderbench.report.page.notes import Cell, with_row_facts
from loaderbench.report.page.sentences import Takeaway, listed
from loaderbench.report.style import Style


class Findings(NamedTuple):
    takeaways: list[Takeaway]  # the first leads
    chart: Chart | None = None  # of that one
    subject: Cell | None = None  # one of the cells that it is about


def findings(rows: pd.DataFrame, cells: pd.DataFrame, style: Style) -> Findings:
    """Return the findings, from the measurements in `rows` and their summary in `cells`."""
    cells = with_row_facts(cells, rows)
    measured, method = cells.dropna(subset="median"), main_method(cells)

    def where(contest: Contest) -> str:
        first = contest.best[0]
        words = style.place(first["dataset"], first["storage"])
        words += f", by method {first['method']}" if measured["method"].nunique() > 1 else ""
        return words + (f", on {first['machine']}" if measured["machine"].nunique() > 1 else "")

    of_speeds, of_resumes = contests(cells), resume_contests(rows)
    speeds = [leader(contest.best, where(contest), style) for contest in of_speeds]
    if of_speeds and (why := cause(of_speeds[0].best, style)):
        speeds.insert(1, why)
    resumes = [soonest_resume(contest.best, where(contest), style) for contest in of_resumes]
    others = [
        *effects(measured[(measured["method"] == method) & ~is_superseded(measured)], style),
        *estimator_bias(rows[rows["method"] == method], style),
        *_faults(cells, style),
    ]
    if of_resumes and rows["resume"].all():
        return Findings(resumes + speeds + others, resume_chart(of_resumes[0], style), of_resumes[0].best[0])
    if of_speeds:
        chart = speed_chart(of_speeds[0], cells, style)
        return Findings(speeds + resumes + others, chart, of_speeds[0].best[0])
    return Findings(others or [Takeaway("No cell was measured.")])


def _faults(cells: pd.DataFrame, style: Style) -> list[Takeaway]:
    faulty = cells[~cells["status"].isin(["ok", "unsupported"])]
    if faulty.empty:
        return []
    libraries = listed(style.name("library", name) for name in faulty["library"].unique())
    counts = listed(f"{count:,} {status}" for status, count in Counter(faulty["status"]).most_common())
    headline = f"{len(faulty):,} of {len(cells):,} cells gave no speed."
    return [Takeaway(headline, f"Among those of {libraries}: {counts}.")]
