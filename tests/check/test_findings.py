"""Each kind of fault is found in a small loader, and its mended twin is clean."""

import os

import pytest
from checking import checker, finding_of, kinds

# Each case's faults, and the fewest ranks on which it has them.
FAULTS = {
    "repeated": ({"repeated"}, 1),
    "repeated_text_on_ranks": ({"repeated"}, 2),
    "repeated_under_noise": ({"repeated"}, 1),
    "repeated_pictures": ({"repeated"}, 1),
    "repeated_without_sampler": ({"repeated"}, 2),
    "repeated_by_seed": ({"repeated", "missing"}, 2),
    "repeated_weights": ({"repeated"}, 2),
    "repeated_own_lists": ({"repeated"}, 2),
    "missing": ({"missing"}, 1),
    "missing_in_stream": ({"missing"}, 1),
    "not_shuffled": ({"not_shuffled"}, 1),
    "same_order": ({"same_order"}, 1),
    "same_order_in_lasting_workers": ({"same_order"}, 1),
    "same_draws": ({"same_draws"}, 1),
    "same_draws_each_epoch": ({"same_draws"}, 1),
    "same_draws_of_own_generator": ({"same_draws"}, 1),
    "same_draws_by_index": ({"same_draws"}, 1),
    "same_draws_in_stream": ({"same_draws"}, 1),
    "uneven_ranks": ({"uneven_ranks"}, 2),
    "uneven_empty_rank": ({"uneven_ranks"}, 2),
    "resume": ({"resume"}, 1),
    "memory_growth": ({"memory_growth"}, 1),
    "idle_workers": ({"idle_workers"}, 1),
    "repeated_by_growing": ({"repeated"}, 1),
    "repeated_made_from_numbers": ({"repeated"}, 1),
    "repeated_in_a_generator": ({"repeated"}, 2),
    "repeated_in_get_batch": ({"repeated"}, 2),
    "missing_by_dividing_twice": ({"missing"}, 2),
    "resume_from_the_start": ({"resume"}, 1),
}
NOTES = {
    "drop_last": {"missing"},
    "replacement": {"repeated"},
    "each three times": {"repeated"},
    "one seed": {"same_draws"},
    "its own choice": {"same_draws"},  # forked ranks begin with their parent's generators
    "empty lines": {"repeated"},
    **dict.fromkeys(("a split", "no workers", "one iterator", "endless", "whole batches"), frozenset()),
    **dict.fromkeys(("its own order", "a shared shuffle"), frozenset()),
}
IS_THOROUGH = "LOADERBENCH_ALL_SETTINGS" in os.environ
CASES = [
    (name, ranks, method)
    for name, (_, fewest) in FAULTS.items()
    for ranks in (range(fewest, 3) if IS_THOROUGH else [fewest])
    for method in ("fork", "spawn")[: 1 + (IS_THOROUGH and {name} == FAULTS[name][0])]
]


@pytest.fixture(scope="module")
def check():
    with checker("loaders") as check:
        yield check


@pytest.mark.parametrize(("name", "ranks", "method"), CASES)
def test_a_fault_is_found_and_its_twin_is_clean(check, name, ranks, method):
    epochs = 3 if name == "memory_growth" else 2
    faulty, mended = (
        check(name, is_faulty, method, ranks=ranks, epochs=epochs) for is_faulty in (True, False)
    )
    assert (kinds(faulty), kinds(mended)) == (FAULTS[name][0], set())
    assert faulty["error"] is None
    for finding in faulty["findings"]:
        assert "loaders.py:" in finding["made_at"]
        assert finding["fix"]
        assert any(map(str.isdigit, finding["evidence"]))
    if name.startswith(("resume", "memory")):
        assert name not in {one["what"] for one in mended["unchecked"]}


@pytest.mark.parametrize("name", NOTES)
def test_what_is_deliberate_is_at_most_a_note(check, name):
    report = check(name, ranks=2)
    assert (kinds(report), kinds(report, "note")) == (set(), NOTES[name])
    assert report["loaders"][0]["epochs"] == 3


def test_a_first_epoch_that_goes_on_from_a_checkpoint_misses_nothing(check):
    assert check("from_a_checkpoint")["findings"] == []


def test_a_stream_that_was_never_read_to_its_end_may_not_have_reshuffled_yet(check):
    report = check("counting", stream_s=0.1)
    assert (kinds(report), kinds(report, "note")) == (set(), {"same_order"})
    assert {"repeated", "missing"} <= {one["what"] for one in report["unchecked"]}


def test_the_evidence_has_the_counts(check):
    [replayed] = check("resume", True)["findings"]
    assert "gave 520: 40 were replayed and 0 skipped" in replayed["evidence"]
    [missed] = check("missing", True, ranks=2)["findings"]
    assert missed["evidence"].startswith("100 of the 480 samples")


@pytest.mark.parametrize("method", ["fork", "spawn"][: 1 + IS_THOROUGH])
def test_padding_is_a_note_and_order_is_no_matter_in_validation(check, method):
    padded, even = (
        check("padded", is_odd, method, ranks=2, epochs=1, validation=True) for is_odd in (True, False)
    )
    assert ([one["kind"] for one in padded["findings"]], even["findings"]) == (["padded"], [])
    assert "102 deliveries hold 101 samples" in padded["findings"][0]["evidence"]
    assert not kinds(padded)


def test_it_lists_what_it_could_not_judge(check):
    unchecked = {one["what"] for one in check("its own choice")["unchecked"]}
    assert unchecked >= {"repeated, missing and order", "faults between ranks", "resume", "waiting"}


def test_a_samples_time_is_split_into_its_stages(check):
    timing = check("staged", consumer_ms=0.1)["timing"]
    assert next(iter(timing["sample_ms"])) == "Nap"
    assert {"reading", "decoding"} <= set(timing["sample_ms"])
    assert 0 < timing["wait_share"] < 1
    assert timing["samples_per_s"] > 0
    assert timing["advice"].startswith("Set `num_workers=")


def test_a_loader_without_batches_is_never_clean(check):
    assert "No loader was seen" in check("empty")["error"]


@pytest.mark.parametrize(
    ("name", "kind", "words", "ranks"),
    [
        ("same_draws_of_own_generator", "same_draws", "`generator` of OwnGenerator (loaders.py:", 1),
        ("same_draws", "same_draws", "The `worker_init_fn` at loaders.py:", 1),
        ("missing_by_dividing_twice", "missing", "Remove the `DistributedSampler`", 2),
        ("resume_from_the_start", "resume", "It starts again from its beginning", 1),
    ],
)
def test_a_finding_names_its_cause(check, name, kind, words, ranks):
    assert words in finding_of(check(name, True, ranks=ranks, epochs=2), kind)


@pytest.mark.parametrize("name", ["by_local_rank", "by_local_rank_in_a_stream"])
def test_dividing_by_the_local_rank_shows_only_on_several_nodes(check, name):
    alone, spread = (check(name, ranks=2, nodes=nodes, epochs=1) for nodes in (1, 2))
    assert (kinds(alone), kinds(spread)) == (set(), {"repeated"})
    assert "LOCAL_RANK" in finding_of(spread, "repeated")


def test_python_objects_that_workers_would_copy_are_counted(check):
    in_objects, in_arrays = (check("copied_on_read", in_objects, epochs=1) for in_objects in (True, False))
    assert "`rows` has 400,000 Python objects" in finding_of(in_objects, "memory_growth")
    assert in_arrays["findings"] == []


def test_a_list_of_batches_is_a_loader(check):
    report = check("a_list")
    assert ([one["samples"] for one in report["loaders"]], kinds(report)) == ([480], {"same_order"})
