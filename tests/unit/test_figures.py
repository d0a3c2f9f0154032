"""What the figures plot and say."""

from itertools import combinations

import pandas as pd
import pytest
from matplotlib.text import Text
from support import PAPER_LIBRARIES
from tables import made_up

from loaderbench.config.experiments import Experiments
from loaderbench.config.figures import Figure, figures_of
from loaderbench.config.loading import load_config
from loaderbench.files import PROJECT
from loaderbench.plan.planner import Planner
from loaderbench.report.bars import draw_bars
from loaderbench.report.drawing import _plot, choose_chart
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
    assert [bar.get_width() for bar in axes.patches] == [400]
    [interval] = drawing.plotted[["ci_low", "ci_high"]].values.tolist()
    assert axes.collections[0].get_segments()[0][:, 0].tolist() == interval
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
    assert sum(label in text for text in texts) == len(PAPER_LIBRARIES)


def test_a_cell_that_is_not_ok_has_a_mark_and_no_bar(plan):
    drawing, texts = drawn(
        plan, "fig6", made_up({"library": "hub"}, {"library": "ffcv", "status": "invalid"})
    )
    assert len(drawing.figure.axes[0].patches) == 1
    assert "× invalid" in texts


def test_bars_are_sorted_and_named_so_that_no_footnote_is_needed(plan):
    speeds = {"hub": 300, "ffcv": 900, "pytorch": 500}
    rows = made_up(
        {"library": list(speeds), "storage": "s3", "samples_per_s": lambda row: speeds[row["library"]]}
    )
    drawing, texts = drawn(plan, "fig6", rows)
    [axes] = drawing.figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["FFCV", "PyTorch DataLoader", "Hub"]
    assert [bar.get_width() for bar in sorted(axes.patches, key=lambda bar: bar.get_y())] == [900, 500, 300]
    assert "900, all cores" in texts and "500" in texts
    assert "emulated 17.3 ms round trip" in axes.get_title() and "s3" not in axes.get_title()
    assert drawing.figure.get_figwidth() <= 9


def test_an_epoch_is_called_cached_only_if_it_fetched_nothing(plan):
    grid = {"library": ["hub", "squirrel"], "storage": ["s3", "minio"], "start": "cold", "epochs": 2}
    rows = made_up(grid | {"record": lambda row: row["library"] + row["storage"]})
    epochs = pd.DataFrame(
        {"record": record, "epoch": epoch, "samples_per_s": 100 * epoch}
        | {"bytes_fetched": 0 if epoch == 2 and record == "hubs3" else 5000}
        for record in set(rows["record"])
        for epoch in (1, 2)
    )
    texts = [
        text.get_text() for text in _plot(plan, Figure("mine", "mine"), rows, epochs).figure.findobj(Text)
    ]
    assert [text for text in texts if "cached" in text] == ["200, cached"]


def test_speed_is_set_against_cpu_cost_for_stock_and_tuned(plan):
    cells = [plan.cells[0].cell.model_copy(update={"tuning": tuning}) for tuning in ("stock", "tuned")]
    assert [figure.name for figure in figures_of("mine", cells)] == ["mine", "mine_cpu"]
    rows = made_up({"cpu_s_per_1k": 2}, {"tuning": "tuned", "cpu_s_per_1k": 1, "samples_per_s": 1500})
    [axes] = _plot(plan, Figure("mine_cpu", "mine"), rows, pd.DataFrame()).figure.axes
    axes.figure.draw_without_rendering()
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[2, 1000], [1, 1500]]] * len(
        PAPER_LIBRARIES
    )
    names = [Text.get_window_extent(text) for text in axes.texts if text.get_text()]
    assert len(names) == len(PAPER_LIBRARIES)
    assert not any(one.overlaps(other) for one, other in combinations(names, 2))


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


@pytest.mark.parametrize(
    ("of_hub", "of_ffcv", "said"),
    [(1, 1, "1 repetition"), (6, 6, "6 repetitions"), (3, 6, "3 to 6 repetitions")],
)
def test_the_footnote_counts_the_repetitions_that_were_measured(plan, of_hub, of_ffcv, said):
    rows = pd.concat(
        [
            made_up({"library": "hub"}, noise=[1] * of_hub),
            made_up({"library": "ffcv"}, noise=[1] * of_ffcv),
            made_up({"library": "squirrel", "status": "failed"}, noise=[1] * 2),
        ]
    )
    assert f". {said}." in footnote(rows, plan)


@pytest.mark.parametrize("other", [{"machine": "another"}, {"method": 1, "outdated": True}])
def test_the_footnote_does_not_add_up_the_repetitions_of_two_machines_or_versions(plan, other):
    rows = made_up({"library": "hub"}, {"library": "hub"} | other)
    assert ". 3 repetitions." in footnote(rows, plan)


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
