"""Each fault in what a batch of images holds is found in several forms, and sound trainings are clean."""

import subprocess

import pytest
from checking import SCRIPTS, checker, finding_of, kinds, python_of

# Each case's fault, and words by which its finding names the cause.
FAULTS = {
    "leak_by_each_ranks_split": ("leak", "The `random_split` at pictures.py:"),
    "leak_by_two_splits": ("leak", "split differently"),
    "leak_by_copied_files": ("leak", "6 of 42 validation samples are trained on: they are copies"),
    "leak_through_wrappers": ("leak", "16 of 32 validation samples are trained on: they are the same files"),
    "leak_by_concatenating": ("leak", "36 of 36"),
    "leak_by_samplers": ("leak", "24 of 24 validation samples are trained on: they are the same indexes"),
    "leak_in_memory": ("leak", "16 of 32"),
    "validating_seldom": ("leak", "32 of 32"),
    "validation_augmented": ("validation_augmented", "RandomResizedCrop and RandomHorizontalFlip"),
    "validation_augmented_after_a_peek": ("validation_augmented", "Give validation a transform"),
    "validation_augmented_in_own_code": ("validation_augmented", "the code of Flipping at pictures.py:"),
    "preprocessing_differs": ("preprocessing_differs", "Only training has Normalize"),
    "preprocessing_differs_by_half": ("preprocessing_differs", "and validation's from 0"),
    "preprocessing_differs_in_constants": ("preprocessing_differs", "(0.5, 0.5, 0.5)"),
    "preprocessing_differs_in_channels": ("preprocessing_differs", "come as BGR, and validation's as RGB"),
    "classes_differ": ("classes_differ", "'cow' is 2 in training, and 1 in validation"),
    "classes_differ_in_a_table": ("classes_differ", "'ant' is 0 in training, and 2 in validation"),
    "mask_misaligned_by_two_calls": ("mask_misaligned", "RandomResizedCrop is called"),
    "mask_misaligned_by_own_crops": ("mask_misaligned", "See pictures.py:"),
    "mask_misaligned_by_staying": ("mask_misaligned", "See pictures.py:"),
    "mask_misaligned_in_v2": ("mask_misaligned", "RandomRotation moves the image"),
    "bad_values_by_scaling_twice": ("bad_values", "nearly blank"),
    "bad_values_by_scaling_in_the_step": ("bad_values", "reach the model nearly blank"),
    "bad_values_by_a_blank_picture": ("bad_values", "at the indexes 17."),
    "changed_in_place": ("changed_in_place", "`sample[0]`"),
    "changed_in_place_in_boxes": ("changed_in_place", "`sample[1]['boxes']`"),
    **{
        f"errors_swallowed by {habit}": ("errors_swallowed", "32 of 96")
        for habit in ("entering again", "trying on", "giving None", "giving zeros", "asking first")
    },
    "errors_swallowed_in_a_stream": ("errors_swallowed", "FileNotFoundError"),
}
NOTES = {
    **dict.fromkeys(("classification", "detection", "segmentation", "inpainting", "folds"), frozenset()),
    **dict.fromkeys(("a cache", "a mosaic", "toy data", "missing_targets"), frozenset()),
    "normalising_in_the_step": set(),
    "contrastive": {"validation_augmented"},
    "diffusion": {"validation_augmented"},
    "scoring_training_too": {"leak"},
    "a_darker_validation": {"preprocessing_differs"},
}


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "pictures.py").write_text((SCRIPTS / "pictures.py").read_text())
    subprocess.run(
        [python_of(), "-B", "-c", "import pictures; pictures.write_data()"], cwd=folder, check=True
    )
    with checker("pictures", folder, trains=True, epochs=2) as check:
        yield check


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_with_its_cause_and_its_twin_is_clean(check, name):
    (kind, words), ranks = FAULTS[name], 2 if "ranks" in name else 1
    faulty, mended = (check(name, is_faulty, ranks=ranks) for is_faulty in (True, False))
    # Ranks that split apart also repeat and miss samples.
    assert (kinds(faulty) - {"repeated", "missing"} if ranks > 1 else kinds(faulty)) == {kind}
    assert words in finding_of(faulty, kind)
    notes = {"missing"} if "samplers" in name else set()  # each of those chooses a part
    assert (kinds(mended), kinds(mended, "note"), mended["error"]) == (set(), notes, None)
    assert not [one for one in mended["unchecked"] if "failed" in one["why"] or one["what"] == "leak"]


@pytest.mark.parametrize("name", NOTES)
def test_a_sound_training_has_no_fault(check, name):
    report = check(name)
    assert (kinds(report), kinds(report, "note")) == (set(), NOTES[name])
    assert not [one for one in report["unchecked"] if "failed" in one["why"]]


def test_each_rank_may_have_its_own_copy_of_the_files(check):
    assert kinds(check("own_copies", ranks=2)) == set()


def test_every_finding_of_a_split_by_rank_blames_the_split(check):
    report = check("leak_by_each_ranks_split", True, ranks=2)
    faults = [one for one in report["findings"] if one["severity"] == "fault"]
    assert {"leak", "repeated"} <= kinds(report)
    assert all("`random_split` at pictures.py" in one["fix"] for one in faults)


def test_an_ignored_kind_is_a_note(check):
    report = check("leak_in_memory", True, ignore=["leak"])
    assert [(one["kind"], one["severity"], one["is_ignored"]) for one in report["findings"]] == [
        ("leak", "note", True)
    ]


def test_it_says_whether_it_saw_validation(check):
    unchecked = [{one["what"] for one in check(name)["unchecked"]} for name in ("inpainting", "segmentation")]
    assert ["validation, and leaks into it" in found for found in unchecked] == [True, False]
    assert check("validating_seldom", False)["loaders"][1]["is_read_by_the_check"]
