"""Each fault in batches of tokens is found without a tokenizer, and sound trainings are clean."""

import pytest
from checking import SCRIPTS, checker, finding_of, kinds

FAULTS = {
    "no_labels": ("no_labels", "Truncation cuts the answers off"),
    "no_labels_one_at_a_time": ("no_labels", "rows have no label"),
    "end_token_masked": ("end_token_masked", "The padding has the same id"),
    "end_token_masked_by_the_loss": ("end_token_masked", "The end token 2"),
    "double_start_token": ("double_start_token", "the token 1 twice"),
    "padding_unmasked_in_the_labels": ("padding_unmasked", "the padding is a target"),
    "padding_unmasked_on_the_left": ("padding_unmasked", "`attention_mask` is 1"),
    "padding_unmasked_in_a_classifier": ("padding_unmasked", "`attention_mask` is 1"),
    "padding_unmasked_in_a_translation": ("padding_unmasked", "the padding is a target"),
    "shifted_twice": ("shifted_twice", "already shifted"),
    "nanogpt": ("shifted_twice", "the token after the next"),
    "repeated_in_packed_rows": ("repeated", "Different workers"),
}


@pytest.fixture(scope="module")
def check():
    with checker("tokens", SCRIPTS, trains=True, epochs=2, stream_s=0.5) as check:
        yield check


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_with_its_cause_and_its_twin_is_clean(check, name):
    kind, words = FAULTS[name]
    faulty, mended = (check(name, is_faulty) for is_faulty in (True, False))
    assert (kinds(faulty), kinds(mended), mended["error"]) == ({kind}, set(), None)
    assert words in finding_of(faulty, kind)


@pytest.mark.parametrize(
    "name", ["masked_model", "another_stop_token", "masking_after_the_loss", "two_tokens_ahead"]
)
def test_a_sound_training_has_no_finding(check, name):
    assert check(name)["findings"] == []


def test_the_shares_of_padding_and_labels_are_given(check):
    """Its texts have 19.6 tokens on average, and the longest of eight about 30."""
    report = check("end_token_masked", False)
    shares = report["loaders"][0]["tokens"]
    assert shares["padding_share"] == pytest.approx(0.3, abs=0.05)
    assert shares["labelled_share"] == pytest.approx(1 - shares["padding_share"] - 1 / 30, abs=0.01)
    assert shares["truncated_share"] is None
    assert report["timing"]["tokens_per_s"] / report["timing"]["samples_per_s"] == pytest.approx(
        19.6, abs=0.5
    )


def test_a_scripts_get_batch_is_a_loader_for_each_split(check):
    roles = [(one["dataset"], one["role"]) for one in check("nanogpt", False)["loaders"]]
    assert roles == [("get_batch", role) for role in ("training", "validation")]
