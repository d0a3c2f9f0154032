"""What the figures plot and say."""

import pandas as pd
import pytest
from matplotlib.text import Text
from support import PAPER_LIBRARIES
from tables import made_up

from loaderbench.config.experiments import Experiments
from loaderbench.config.figures import Figure
from loaderbench.config.loading import load_config
from loaderbench.files import PROJECT
from loaderbench.plan.planner import Planner
from loaderbench.report.bars import draw_bars
from loaderbench.report.drawing import choose_chart
from loaderbench.report.footnote import footnote
from loaderbench.report.slowdown import draw_slowdown, swept_quantity
from loaderbench.report.style import Style


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config, defined = load_config(overrides=[{"repetitions": 3}])
    experiments = Experiments(config, defined)
    return Planner(config, experiments).plan(experiments.run)


def drawn(plan, experiment, rows):
    drawing = draw_bars(rows, choose_chart(Figure("", experiment), rows, "samples_per_s"), Style(plan))
    return drawing, [text.get_text() for text in drawing.figure.findobj(Text)]


def test_a_bar_is_the_best_settings_median_not_the_best_repetition(plan):
    rows = pd.concat(
        [
            made_up({"library": "hub", "workers": 1}, noise=(0.1, 0.2, 5)),
            made_up({"library": "hub", "workers": 2}, noise=(0.3, 0.4, 0.5)),
        ]
    )
    drawing, _ = drawn(plan, "fig4", rows)
    [axes] = drawing.figure.axes
    assert [bar.get_height() for bar in axes.patches] == [400]
    [interval] = drawing.plotted[["ci_low", "ci_high"]].values.tolist()
    assert axes.collections[0].get_segments()[0][:, 1].tolist() == interval
    assert interval[0] < 400 < interval[1]


@pytest.mark.parametrize(
    ("experiment", "second", "label"),
    [
        ("fig7", {"ranks": 2, "samples_per_s": 1400}, "+40%"),
        ("fig9", {"filtered": True, "samples_per_s": 250}, "−75%"),
        ("fig10", {"storage": "s3", "total_s": 11.3}, "+13%"),
    ],
)
def test_the_change_from_the_first_bar_is_labelled(plan, experiment, second, label):
    _, texts = drawn(plan, experiment, made_up({"total_s": 10}, second))
    assert texts.count(label) == len(PAPER_LIBRARIES)


def test_a_cell_that_is_not_ok_has_a_mark_and_no_bar(plan):
    drawing, texts = drawn(
        plan, "fig6", made_up({"library": "hub"}, {"library": "ffcv", "status": "invalid"})
    )
    assert len(drawing.figure.axes[0].patches) == 1
    assert "invalid" in texts


def test_links_that_differ_in_one_setting_are_drawn_as_slowdown(plan):
    config, _ = load_config([PROJECT / "config" / "network.yaml"])
    seconds = {"local": 10, "gigabit": 12, "mbit400": 15, "mbit150": 30}
    rows = made_up(
        {"library": "hub", "storage": list(seconds), "total_s": lambda row: seconds[row["storage"]]}
    )
    assert swept_quantity(rows, config) == "mbit_per_s"
    assert swept_quantity(made_up({"storage": ["local", "no_delay", "s3", "minio"]}), config) == "rtt_ms"
    assert swept_quantity(made_up({"storage": ["local", "gigabit", "mbit400", "minio"]}), config) is None
    [axes] = draw_slowdown(rows, "mbit_per_s", config, Style(plan)).figure.axes
    assert axes.lines[0].get_xydata().tolist() == [[150, 3], [400, 1.5], [1000, 1.2]]


def test_each_library_has_a_different_colour(plan):
    assert len({Style(plan).colour(library) for library in PAPER_LIBRARIES}) == len(PAPER_LIBRARIES)


def test_the_footnote_names_all_that_is_not_real(plan):
    grid = {"dataset": "coco", "provenance": "standin", "storage": "minio", "consumer": "h100", "ranks": 2}
    text = footnote(made_up(grid | {"gpus": 1, "gpu": "Some GPU", "cpu": "Some CPU"}), plan)
    for part in (
        "CUDA, Some GPU (8 cores of Some CPU)",
        "h100, an emulated accelerator",
        "3 repetitions",
        "Ranks share 1 GPU",
        "In FFCV, workers are threads; 0 is every core",
        "emulated link (round trip 59.2 ± 58.5 ms",
        "Stand-in data",
    ):
        assert part in text
