"""What the tables, verdicts, figures and report make of outdated cells and of several methods."""

import json

import pytest
from matplotlib.text import Text
from pydantic.fields import FieldInfo
from stored import VERSION1, copy_of_version1, read_table, rewrite_measurements
from tables import made_up

from loaderbench.analysis.claims import judge
from loaderbench.analysis.compare.comparison import Comparison
from loaderbench.analysis.compare.slowdown import rule_on
from loaderbench.analysis.run_warnings import run_warnings
from loaderbench.analysis.tables import ceilings, raw_tables
from loaderbench.analysis.tables.csv_files import write_csv
from loaderbench.analysis.tables.folder import ResultsFolder, read_measurements
from loaderbench.analysis.tables.summary import speed_table
from loaderbench.analysis.tables.summary import summary as summarise
from loaderbench.config.cells import Cell
from loaderbench.config.figures import Figure
from loaderbench.errors import UserError
from loaderbench.files import PROJECT
from loaderbench.plan.plan import Plan
from loaderbench.report.bars import draw_bars
from loaderbench.report.cutoff import draw_cutoff
from loaderbench.report.drawing import choose_chart
from loaderbench.report.footnote import footnote
from loaderbench.report.page import write_report
from loaderbench.report.page.findings import findings
from loaderbench.report.page.leaderboard import leaderboard
from loaderbench.report.slowdown import draw_slowdown
from loaderbench.report.style import Style
from loaderbench.report.timeline import draw_timeline

PLAN = Plan.from_folder(PROJECT / "docs" / "reference" / "network")
STYLE = Style(PLAN)
VERSIONS = ["method", "adapter_version", "outdated"]
HUB, SQUIRREL = {"library": "hub"}, {"library": "squirrel"}
EARLIER, LATER = {"method": 1, "outdated": True}, {"method": 2}
OLD_ADAPTER, NEW_ADAPTER = {"outdated": True}, {"adapter_version": 2}
SLOW = {"samples_per_s": 100}
LINKS = ["no_delay", "s3", "minio"]


def summary(*grids):
    return summarise(made_up(*grids), "sustained")


def texts_of(drawing):
    return [text.get_text() for text in drawing.figure.findobj(Text)]


def bars(experiment, *grids):
    rows = made_up(*grids)
    return draw_bars(rows, choose_chart(Figure("", experiment), rows, "samples_per_s"), STYLE)


def slowdown(*grids):
    return draw_slowdown(made_up(*({"total_s": 10} | grid for grid in grids)), "rtt_ms", PLAN.config, STYLE)


def test_each_row_has_its_planned_versions():
    plan = Plan.from_folder(VERSION1)
    for planned in plan.cells:
        planned.method, planned.adapter_version, planned.outdated = 2, 3, not planned.unsupported
    rows = raw_tables.measurements(plan, plan.cells)
    for table in (rows, summarise(rows, "sustained")):
        assert set(table[VERSIONS].itertuples(index=False, name=None)) == {(2, 3, True), (2, 3, False)}
        assert table["outdated"].equals(table["status"] != "unsupported")


def test_a_ceiling_has_its_method(tmp_path):
    folder = copy_of_version1(tmp_path)
    for path in folder.glob("ceilings/*decode*"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"method": 2}))
    table = ceilings.table(plan := Plan.from_folder(folder), raw_tables.measurements(plan))
    assert set(zip(table["ceiling"], table["method"], strict=True)) == {("read", 1), ("decode", 2)}


def test_a_table_without_versions_is_of_version_1():
    rows = read_measurements(VERSION1 / "measurements.csv")
    assert rows[VERSIONS].drop_duplicates().values.tolist() == [[1, 1, False]]


def test_a_missing_axis_is_filled_in_only_if_it_has_a_default(tmp_path, monkeypatch):
    write_csv(made_up(HUB).drop(columns="start"), path := tmp_path / "measurements.csv")
    with pytest.raises(UserError, match="lacks the column start"):
        read_measurements(path)
    monkeypatch.setitem(Cell.model_fields, "start", FieldInfo(annotation=str, default="cold"))
    assert set(read_measurements(path)["start"]) == {"cold"}


@pytest.mark.parametrize(("change", "repetitions"), [({}, [6]), (LATER, [3, 3]), (NEW_ADAPTER, [3, 3])])
def test_auto_and_the_consumer_that_it_became_are_pooled_only_within_a_version(change, repetitions):
    plan = Plan.from_folder(VERSION1)
    first = next(planned for planned in plan.cells if planned.records)
    plan.cells = [first, first.model_copy(update=change)]
    rows = raw_tables.measurements(plan)
    assert summarise(rows, "sustained")["repetitions"].tolist() == repetitions
    assert rows["repetition"].max() == repetitions[0]


def test_two_versions_of_a_cell_both_show():
    grids = HUB | SLOW | OLD_ADAPTER, HUB | NEW_ADAPTER
    assert run_warnings(made_up(*grids), {}) == []
    assert bars("fig6", *grids).plotted["median"].tolist() == [100, 1000]
    text = speed_table(summary(*grids))
    assert all(part in text for part in ("adapter version 1", "100 *", "1,000"))
    two_ranks = {"library": "torchdata", "ranks": [1, 2]}
    rows = made_up(two_ranks | NEW_ADAPTER, two_ranks | {"ranks": 2} | SLOW | OLD_ADAPTER)
    assert judge(rows, PLAN.config).set_index("claim").loc[9, "measured"] == "2 ranks over 1: 1.00"


@pytest.mark.parametrize(
    ("change", "best", "standings", "headline"),
    [
        (LATER, [True, True], ["", ""], "Hub (outdated) reached 100 samples/s"),
        (NEW_ADAPTER, [False, True], ["fastest", ""], "Squirrel is the fastest of 2 loaders on RANDOM"),
    ],
    ids=["another method", "another adapter version"],
)
def test_libraries_are_ranked_only_within_a_method(change, best, standings, headline):
    rows = made_up(HUB | SLOW | EARLIER, SQUIRREL | change)
    cells = summarise(rows, "sustained")
    assert cells["best"].tolist() == best
    board = leaderboard(rows, cells, STYLE)
    ranked = sorted((row for group in board.groups for row in group.rows), key=lambda row: row.is_outdated)
    assert ([row.standing for row in ranked], len(board.groups)) == (standings, sum(best))
    assert findings(rows, cells, STYLE).takeaways[0].headline.startswith(headline)


def test_the_findings_on_resuming_name_outdated_cells_their_method_and_their_machine():
    resumed = {"resume": True, "resume_s": 0.5}
    rows = made_up(HUB | EARLIER | resumed, HUB | LATER | resumed | {"machine": "another"})
    found = findings(rows, summarise(rows, "sustained"), STYLE).takeaways
    assert {finding.headline for finding in found[:2]} == {
        "Hub (outdated) resumes exactly on RANDOM from the local disk, by method 1, on made up, in 0.50 s.",
        "Hub resumes exactly on RANDOM from the local disk, by method 2, on another, in 0.50 s.",
    }


@pytest.mark.parametrize(("change", "is_compared"), [(LATER, False), (NEW_ADAPTER, True)])
def test_settings_are_compared_only_within_a_method(change, is_compared):
    grids = HUB | EARLIER, HUB | change | {"ranks": 2, "samples_per_s": 1400}
    found = findings(made_up(*grids), summary(*grids), STYLE).takeaways
    assert any("by 1.40" in finding.headline for finding in found) == is_compared
    assert ("+40%" in " ".join(texts_of(bars("fig7", *grids)))) == is_compared
    drawing = slowdown(HUB | EARLIER, HUB | change | {"storage": LINKS})
    assert drawing.plotted["slowdown"].count() == (4 if is_compared else 1)
    explained = "× Hub: nothing to compare with in this panel (no_delay, s3, minio)"
    assert (explained in texts_of(drawing)) != is_compared


def test_a_best_bar_is_the_best_of_one_method():
    drawing = bars("fig4", HUB | EARLIER | {"workers": 1}, HUB | LATER | SLOW | {"workers": 2})
    assert [[bar.get_width() for bar in axes.patches] for axes in drawing.figure.axes] == [[1000], [100]]
    assert [axes.get_title().rpartition(" · ")[2] for axes in drawing.figure.axes] == ["method 1", "method 2"]


def test_an_unsupported_cell_stays_with_the_measured_ones():
    grids = HUB | EARLIER, SQUIRREL | LATER | {"status": "unsupported"}
    assert len(bars("fig6", *grids).figure.axes) == 1
    assert "method 2" not in speed_table(summary(*grids))
    assert "Only the cells" not in judge(made_up(*grids), PLAN.config)["note"][0]


def test_the_claims_judge_the_method_of_most_cells_and_say_so():
    torchdata = {"library": "torchdata", "ranks": [1, 2]}
    rows = made_up(torchdata | EARLIER, torchdata | LATER | {"ranks": 2, "samples_per_s": 5000})
    claim = judge(rows, PLAN.config).set_index("claim").loc[9]
    assert claim["measured"] == "2 ranks over 1: 1.00"
    assert claim["note"].endswith("It rests on outdated cells. Only the cells of method 1 count.")


@pytest.mark.parametrize("outdated", [False, True])
def test_every_kind_of_figure_marks_outdated_cells(outdated):
    timings = {"opening_s": "0.1 0.2 0.3", "samples": 100, "outdated": outdated}
    grids = HUB | timings, SQUIRREL | timings | {"status": "failed"}
    drawings = [
        bars("fig6", *grids),
        draw_timeline(made_up(*grids), STYLE),
        draw_cutoff(made_up(*grids), STYLE),
        slowdown(*(grid | {"storage": ["local", "s3"]} for grid in grids)),
    ]
    for drawing in drawings:
        assert sum("*" in text for text in texts_of(drawing)) == 2 * outdated
        assert set(drawing.plotted["outdated"]) == {outdated}
    assert ("* marks an outdated cell" in footnote(made_up(*grids), PLAN)) == outdated
    assert ("refresh=true" in speed_table(summary(*grids))) == outdated


def with_webdataset(parent, name, **changes):
    """Copy the stored results, with those changes to WebDataset's rows."""
    versions = {"method": 1, "adapter_version": 1, "outdated": "false"}

    def change(rows):
        return (row | versions | (changes if row["library"] == "webdataset" else {}) for row in rows)

    return ResultsFolder(rewrite_measurements(copy_of_version1(parent, name), change))


@pytest.mark.parametrize("change", [{"samples_per_s": 1}, {"status": "invalid"}])
def test_compare_gives_no_verdict_across_methods_and_cannot_pass(tmp_path, change):
    a, b = with_webdataset(tmp_path, "a", outdated="true"), with_webdataset(tmp_path, "b", method=2, **change)
    comparison = Comparison(a, b)
    write_csv(comparison.as_table(), tmp_path / "cells.csv")
    cells = {
        (row["library"], row["ratio"], bool(row["verdict"])) for row in read_table(tmp_path / "cells.csv")
    }
    assert cells == {("pytorch", "1", True), ("webdataset", "", False)}
    for text in ("3 without a verdict", "different methods", "--config refresh=true", "* marks an outdated"):
        assert text in comparison.as_text()
    assert "Method\n    A: 1\n    B: 1; 2" in comparison.as_text()
    assert rule_on(comparison, 90).status == (1 if "status" in change else 2)


def test_compare_refuses_folders_that_share_no_method(tmp_path):
    later = rewrite_measurements(copy_of_version1(tmp_path), lambda rows: (row | LATER for row in rows))
    with pytest.raises(UserError, match=r"nothing can be compared.*6 of the cells.*different methods"):
        Comparison(ResultsFolder(VERSION1), ResultsFolder(later))


def test_compare_judges_another_adapter_version(tmp_path):
    b = with_webdataset(tmp_path, "b", adapter_version=2, samples_per_s=1)
    comparison = Comparison(ResultsFolder(VERSION1), b)
    assert rule_on(comparison, 10).text.count("% slower") == 3
    assert "measured in version 2" in comparison.as_text()


def test_compare_takes_the_version_of_a_cell_that_shares_the_method(tmp_path):
    def in_both_methods(rows):
        return (row | {"method": method} for row in rows for method in (1, 2))

    both = ResultsFolder(rewrite_measurements(copy_of_version1(tmp_path), in_both_methods))
    comparison = Comparison(both, ResultsFolder(VERSION1))
    assert comparison.cells["ratio"].tolist() == pytest.approx([1] * 6)


@pytest.mark.parametrize(("changes", "count"), [({}, 0), ({"outdated": "true", "method": 2}, 3)])
def test_the_report_gives_notice_of_outdated_cells_and_tags_them(tmp_path, changes, count):
    folder = with_webdataset(tmp_path, "results", **changes)
    write_csv(judge(folder.measurements, folder.plan.config), folder.path / "claims.csv")
    write_report(folder.plan, [])
    page = folder.plan.results.report.read_text()
    assert page.count('class="tag outdated"') == count
    for text in ("measured 3 of the cells", "Methods 1 and 2", '<select name="method">'):
        assert (text in page) == bool(count)
