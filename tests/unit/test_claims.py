"""Each claim's rule, on a made-up table that confirms it and on one that contradicts it."""

import re

import pytest
from support import PAPER_LIBRARIES
from tables import made_up

from loaderbench.analysis.claims import judge
from loaderbench.analysis.claims.wording import outcome_of
from loaderbench.analysis.statistics import noise
from loaderbench.config.loading import load_config

NARROW = {"kind": "minio", "rtt_ms": 17.3, "mbit_per_s": 50}
CONFIG, _ = load_config(overrides=[{"storage": {"narrow": NARROW}}])
COLD = {"start": "cold", "epochs": 2}


def place(row):
    return 1 + PAPER_LIBRARIES.index(row["library"])


def along(axis, speeds, **grid):
    return [{axis: level, "samples_per_s": speed, **grid} for level, speed in speeds.items()]


def datasets(cifar10, coco):
    return along("dataset", {"cifar10": cifar10, "coco": coco})


def waits(cifar10, coco):
    return [{"dataset": "cifar10", "wait_share": cifar10}, {"dataset": "coco", "wait_share": coco}]


def workers(*speeds):
    return along("workers", dict(enumerate(speeds)))


def two_ranks(ratio):
    return along("ranks", {1: 1000, 2: 1000 * ratio})


def without_model(ratio):
    return along("consumer", {"model": 1000, "none": 1000 * ratio})


def filtered(ratio, **grid):
    return along("filtered", {False: 1000, True: 1000 * ratio}, **grid)


def filter_set_up(seconds):
    counts = {"dataset_samples": 10_000, "epoch_samples": 1000}
    return [{"dataset": "coco", "filtered": True, "setup_s": seconds, **counts}]


def filter_traffic(setup, timed):
    remote = {"storage": "s3", **COLD}
    return [
        {**remote, "setup_bytes_fetched": 0, "bytes_fetched": 100},
        {**remote, "filtered": True, "setup_bytes_fetched": setup, "bytes_fetched": timed},
    ]


def network(**seconds):
    return [{"storage": name, "total_s": total, **COLD} for name, total in {"local": 100, **seconds}.items()]


def support(**changes):
    modes = {
        "remote": ({"storage": "s3"}, ["pytorch", "torchdata"]),
        "ranks": ({"ranks": 2}, ["hub"]),
        "coco": ({"dataset": "coco"}, ["ffcv"]),
    }
    return [{"filtered": [False, True]}] + [
        grid | {"library": name, "status": "unsupported" if name in changes.get(mode, lacking) else "ok"}
        for mode, (grid, lacking) in modes.items()
        for name in PAPER_LIBRARIES
    ]


RISING, FALLING = (lambda row: 100 * place(row)), (lambda row: 1000 / place(row))
CASES = {
    1: (datasets(RISING, 20), datasets(4000, RISING)),
    2: (waits(0.5, 0.1), waits(0.9, 0.6)),
    3: (datasets(4000, 20), datasets(4000, 100)),
    4: (along("batch_size", {16: 100, 64: 120, 128: 140}), along("batch_size", {16: 100, 64: 120, 128: 121})),
    5: (workers(100, 150, 150), workers(100, 150, 200)),
    6: (workers(100, 80, 70), workers(100, 60, 100)),
    7: (workers(100, 150, 155), workers(100, 150, 200)),
    8: (two_ranks(1.4), two_ranks(1.9)),
    9: (two_ranks(0.9), two_ranks(1.1)),
    10: (two_ranks(2.1), two_ranks(1.9)),
    11: (without_model(1.2), without_model(3)),
    12: (without_model(0.5), without_model(1)),
    13: (
        along("consumer", {"model": RISING, "none": RISING}),
        along("consumer", {"model": RISING, "none": FALLING}),
    ),
    14: (filtered(0.9), filtered(0.7)),
    15: (filtered(0.7), filtered(1)),
    16: (filtered(1, dataset="coco"), filtered(0.8, dataset="coco")),
    17: (filter_set_up(11), filter_set_up(0.05)),
    18: (filter_traffic(85, 10), filter_traffic(5, 10)),
    19: (network(s3=113), network(s3=160)),
    20: (network(s3=lambda row: 113 if row["library"] == "deeplake" else 150), network(s3=110)),
    21: (network(s3=150, minio=200), network(s3=150, minio=150)),
    22: (network(s3=150, minio=200), network(s3=150, minio=155, narrow=200)),
    23: ([{"first_step_ratio": 5}], [{"first_step_ratio": 1.5}]),
    24: (
        [{"samples_per_s": RISING, "timed_s": lambda row: 10 - place(row)}],
        [{"samples_per_s": RISING, "timed_s": place}],
    ),
    25: (
        [{"samples_per_s": lambda row: 9000 if row["library"] == "ffcv" else 900}],
        [{"samples_per_s": RISING}],
    ),
    26: (support(), support(remote=["ffcv", "pytorch", "torchdata"])),
}


@pytest.fixture(autouse=True)
def exact_starts(monkeypatch):
    """Take the made-up figures of a start to be as exact as the speeds."""
    monkeypatch.setattr(noise, "LEAST_BY_COLUMN", {})


def judged(number, rows):
    return judge(rows, CONFIG).set_index("claim").loc[number]


@pytest.mark.parametrize("number", range(1, 27))
@pytest.mark.parametrize("verdict", ["confirmed", "contradicted"])
def test_each_rule_both_ways(number, verdict):
    claim = judged(number, made_up(*CASES[number][verdict == "contradicted"]))
    assert (claim["verdict"], claim["paper_verdict"]) == (verdict, verdict), claim["note"]
    assert (claim["settled"], bool(claim["measured"])) == (True, True)


@pytest.mark.parametrize("number", [1, 4, 5, 8, 11, 13, 14, 18, 21, 22, 23, 24, 25])
def test_a_claim_about_libraries_in_general_is_not_judged_on_two(number):
    rows = made_up(*CASES[number][0])
    claim = judged(number, rows[rows["library"].isin(["pytorch", "webdataset"])])
    assert claim["verdict"] == "not testable" and "libraries" in claim["note"]


def test_a_library_at_one_worker_count_is_not_among_the_three():
    two = {"library": ["pytorch", "hub"], "workers": [0, 2]}
    assert judged(5, made_up(two, {"library": "squirrel"}))["verdict"] == "not testable"
    assert judged(5, made_up(two, two | {"library": "squirrel"}))["measured"].startswith("0 of 3 steps")


def test_between_the_two_rules_it_is_inconclusive():
    claim = judged(9, made_up(*two_ranks(1)))
    assert (claim["verdict"], claim["measured"]) == ("inconclusive", "2 ranks over 1: 1.00")
    assert (claim["settled"], "between the two" in claim["note"]) == (True, True)


def test_a_rule_that_noise_could_meet_is_inconclusive():
    claim = judged(9, made_up(*two_ranks(0.9), noise=(0.8, 1, 1.2)))
    assert claim["verdict"] == "inconclusive"
    assert (claim["settled"], claim["note"].startswith("Too noisy")) == (False, True)


@pytest.mark.parametrize(
    ("ratio", "deviation", "verdict", "settled"),
    [
        (0.8, 0.04, "confirmed", True),
        (0.8, 0.15, "inconclusive", False),
        (1, 0.01, "inconclusive", True),
        (1, 0.04, "inconclusive", False),
    ],
)
def test_one_repetition_is_judged_by_its_modelled_deviation(ratio, deviation, verdict, settled):
    claim = judged(9, made_up(*two_ranks(ratio), noise=(1,)).assign(deviation=deviation))
    assert (claim["verdict"], claim["settled"]) == (verdict, settled)


def test_a_claim_that_lacks_cells_for_either_rule_is_not_settled():
    assert not judged(26, made_up({}))["settled"]
    assert not judged(22, made_up(*network(s3=150, minio=155)))["settled"]


def test_the_two_estimators_are_judged_apart():
    claim = judged(9, made_up({}, {"ranks": 2, "samples_per_s": 1500, "paper_samples_per_s": 800}))
    assert (claim["verdict"], claim["paper_verdict"]) == ("contradicted", "confirmed")
    assert "2 ranks over 1: 0.80" in claim["note"]


@pytest.mark.parametrize("number", [2, 3, 11, 12, 13])
def test_the_models_claims_need_a_gpu(number):
    rows = made_up(*CASES[number][0]).assign(device="cpu", gpus=0)
    assert judged(number, rows)["verdict"] == "not testable"


def test_a_proxy_is_judged_and_named():
    claim = judged(9, made_up(*two_ranks(1.5)).assign(device="cpu", gpus=0, consumer="none"))
    assert claim["verdict"] == "contradicted"
    assert "no model on a GPU" in claim["note"]
    assert "Proxy: ranks that share a GPU or the CPU" in claim["note"]
    assert (claim["basis"], outcome_of(claim)) == (
        "proxy",
        "recurred" if claim["verdict"] == "confirmed" else "absent",
    )


@pytest.mark.parametrize(
    ("number", "grid", "basis"),
    [
        (9, {"ranks": [1, 2]}, "direct"),
        (9, {"ranks": [1, 2], "gpus": 1}, "proxy"),
        (5, {"workers": [1, 2], "device": "cpu", "consumer": "none"}, "direct"),
        (5, {"workers": [1, 2], "provenance": "standin"}, "proxy"),
        (7, {"workers": [0, 1, 2]}, "proxy"),
        (15, {"filtered": [False, True]}, "proxy"),
        (15, {}, ""),
    ],
)
def test_the_basis_says_what_a_verdict_rests_on(number, grid, basis):
    assert judged(number, made_up(grid))["basis"] == basis


def test_our_number_has_its_interval_beside_the_papers():
    rows = made_up(
        {"ranks": [1, 2], "samples_per_s": lambda row: 600 + 400 * row["ranks"]}, noise=(0.95, 1, 1.05)
    )
    claim = judged(8, rows)
    low, high = map(int, re.search(r"\+40% \((.*)% to (.*)%\)", claim["ours"]).groups())
    assert "about 40%" in claim["paper"] and 20 < low < 40 < high < 60


def test_only_equal_settings_and_valid_cells_are_compared():
    assert (
        judged(9, made_up(*two_ranks(1.5), {"workers": 2, "samples_per_s": 9000}))["verdict"]
        == "contradicted"
    )
    claim = judged(9, made_up({}, {"ranks": 2, "status": "invalid"}))
    assert claim["verdict"] == "not testable"
    assert claim["note"] == "It needs Torchdata on RANDOM with one rank and with two."


def test_ffcvs_zero_workers_are_explained():
    assert "Explained" in judged(6, made_up(*workers(100, 50, 90)))["note"]


def test_table_1s_differences_are_listed():
    assert judged(26, made_up(*CASES[26][1]))["measured"].endswith("differ; ffcv remote: does not work")
