"""The report's sentences, from made-up measurements."""

import pytest
from stored import VERSION1
from tables import made_up

from loaderbench.analysis.tables.csv_files import read_csv, write_csv
from loaderbench.analysis.tables.folder import rows_shown
from loaderbench.analysis.tables.summary import summary
from loaderbench.config.figures import Figure
from loaderbench.plan.plan import Plan
from loaderbench.report.page.findings import findings
from loaderbench.report.style import Style

SURE, NOISY = (0.99, 1, 1.01), (0.5, 1, 1.5)


def found_in(rows):
    return findings(rows, summary(rows, "sustained"), Style(Plan.from_folder(VERSION1)))


def text_of(rows):
    return " ".join(f"{one.headline} {one.detail}" for one in found_in(rows).takeaways)


def race(pytorch, webdataset, spdl, noise=SURE):
    speed = {"pytorch": pytorch, "webdataset": webdataset, "spdl": spdl}
    grid = {"dataset": "010", "library": list(speed), "samples_per_s": lambda row: speed[row["library"]]}
    return made_up(grid, noise=noise)


@pytest.mark.parametrize(
    ("speeds", "noise", "sentence"),
    [
        (
            (1000, 2000, 1500),
            SURE,
            "WebDataset is the fastest of 3 loaders on 010 from the local disk, at 2.00",
        ),
        ((1000, 2000, 1500), SURE, "surely faster than the stock DataLoader: the ratio is 2.00, with a 95%"),
        ((1000, 2000, 1500), SURE, "interval of 1.96 to 2.05."),
        ((2000, 1000, 500), (1,), "PyTorch DataLoader is the fastest of 3 loaders"),
        ((2000, 1000, 500), SURE, "at 2.00 times the speed of WebDataset."),
        ((1000, 1020, 500), SURE, "none is surely faster than the stock DataLoader."),
        ((1000, 1020, 500), SURE, "It is equivalent to the stock DataLoader"),
        ((1000, 1200, 900), NOISY, "Whether it is faster than the stock DataLoader is undecided"),
        ((1000, 1200, 900), NOISY, "Between WebDataset, PyTorch DataLoader and SPDL it is undecided"),
        ((500, 1020, 1000), SURE, "WebDataset and SPDL are equivalent, and lead 3 loaders"),
    ],
)
def test_the_findings_say_only_what_the_repetitions_bear_out(speeds, noise, sentence):
    assert sentence in text_of(race(*speeds, noise))


def test_a_leaders_one_slow_repetition_makes_no_winner_of_a_library_that_another_beats():
    rows = race(1000, 1800, 1700)
    rows.loc[rows["library"].eq("webdataset").idxmax(), "steady_samples_per_s"] = 900
    assert "Between WebDataset and SPDL it is undecided" in text_of(rows)


def test_each_library_leads_with_its_best_tuning():
    speed = {("pytorch", "stock"): 500, ("pytorch", "tuned"): 1000, ("spdl", "stock"): 1200}
    grid = {"dataset": "010", "library": ["pytorch", "spdl"], "tuning": ["stock", "tuned"]}
    rows = made_up(grid | {"samples_per_s": lambda row: speed.get((row["library"], row["tuning"]), 900)})
    found = found_in(rows)
    assert found.takeaways[0].headline.endswith("at 1.20 times the speed of the tuned DataLoader.")
    assert [(bar.median, *bar.versus[:2]) for bar in found.chart.bars] == [
        (1200, "faster", "1.20×"),
        (1000, "baseline", ""),
    ]


def test_what_a_setting_changes_is_told_for_each_data_set():
    gain = {"010": 1.5, "cifar10": 3}
    grid = {"dataset": list(gain), "library": "pytorch", "tuning": ["stock", "tuned"]}
    rows = made_up(grid | {"samples_per_s": lambda row: gain[row["dataset"]] ** (row["tuning"] == "tuned")})
    assert "stock to tuned multiplies the speed by 1.50 on 010 and 3.00 on CIFAR-10" in text_of(rows)


@pytest.mark.parametrize(
    ("facts", "cautions"),
    [
        ({"bytes_fetched": 0, "shuffle_score": 0.09}, ["cached", "weak shuffle"]),
        ({"share_of_stored_bytes": 0.5}, ["partly cached"]),
        ({"share_of_stored_bytes": 0.24, "epoch_samples": 10}, []),  # a filter, and no cache
        ({}, []),
    ],
)
def test_a_cache_and_a_weak_shuffle_show_beside_the_speed(facts, cautions):
    plain = {"dataset": "010", "storage": "s3", "library": "pytorch", "bytes_fetched": 9, "shuffle_score": 1}
    plain |= {"share_of_stored_bytes": 1, "epoch_samples": 100, "dataset_samples": 100}
    bars = found_in(made_up(plain, plain | {"library": "spdl", "samples_per_s": 2000} | facts)).chart.bars
    assert [bar.cautions for bar in bars] == [cautions, []]


@pytest.mark.parametrize(("cost", "cause"), [(2, "spends less CPU time on a sample"), (1, "waits less")])
def test_the_lead_is_put_down_to_cpu_time_or_to_waiting(cost, cause):
    fast = {"dataset": "010", "library": "webdataset", "samples_per_s": 2000, "cpu_s_per_1k": 1}
    rows = made_up(fast, {"dataset": "010", "library": "spdl", "cpu_s_per_1k": cost})
    assert found_in(rows).takeaways[1].headline == f"WebDataset leads SPDL mainly because it {cause}."


def test_a_figure_shows_every_repetition_of_its_cells_as_the_claims_do():
    grid = {"library": "pytorch", "experiments": ["fig9", "fig8"]}
    rows = made_up(grid, grid | {"experiments": "fig8", "workers": 2})
    assert rows_shown(rows, Figure("figure", "fig9"))["workers"].tolist() == [0] * 6


@pytest.mark.parametrize("column", ["paper", "ours", "decoder", "remarks"])
def test_text_that_looks_like_a_formula_is_read_back_as_it_was(tmp_path, column):
    write_csv(made_up({"library": "pytorch"}).assign(**{column: "+13%"}), tmp_path / "table.csv")
    assert set(read_csv(tmp_path / "table.csv")[column]) == {"+13%"}
