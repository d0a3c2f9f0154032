"""The faults are found as real libraries and a real tokenizer make them, and their sound use is clean."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from checking import OFFLINE, checker, copy_scripts, finding_of, frameworks_python, kinds

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
FETCH = (
    "import sys, transformers as t; t.AutoTokenizer.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[2])"
)
# Fresh pages for each step's logits would take most of the time.
REUSE_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 30))
# Each case's fault, and words by which its finding names the cause.
FAULTS = {
    "end_token_masked": ("end_token_masked", "DataCollatorForLanguageModeling"),
    "double_start_token": ("double_start_token", "add_special_tokens=False"),
    "truncated": ("truncated", "The tokenizer at libraries.py:"),
    "truncated_by_packing": ("truncated", "cut to 48 tokens after they are tokenized"),
    "padding_unmasked": ("padding_unmasked", "the padding is a target"),
    "shifted_twice": ("shifted_twice", "already shifted"),
    "no_labels": ("no_labels", "Truncation cuts the answers off"),
    "leak": ("leak", "6 of 6"),
    "classes_differ": ("classes_differ", "ClassLabel"),
    "mask_misaligned": ("mask_misaligned", "RandomResizedCrop"),
    "validation_augmented": ("validation_augmented", "RandomResizedCrop"),
    "same_draws": ("same_draws", "(albumentations)"),
    "preprocessing_differs": ("preprocessing_differs", "Only training has Normalize"),
}


def write_problems(path):
    """Copy GSM8K if it is there, or else make up problems of its lengths."""
    real = Path(os.environ.get("LOADERBENCH_SAMPLE_DATA", "nowhere"), "gsm8k", "test.jsonl")
    if real.exists():
        shutil.copy(real, path)
        return
    rng, words = (
        random.Random(0),
        [
            "she",
            "buys",
            "each",
            "apples",
            "costs",
            "how",
            "many",
            "left",
            "more",
            "than",
            "twice",
            "per",
            "day",
            "12",
            "7",
        ],
    )
    texts = (" ".join(rng.choices(words, k=rng.randint(30, 90))) for _ in range(400))
    path.write_text("".join(json.dumps({"question": text, "answer": next(texts)}) + "\n" for text in texts))


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder, python = copy_scripts(tmp_path_factory.mktemp("libraries")), frameworks_python()
    online = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HOME": str(folder / "hub")}
    subprocess.run([python, "-c", FETCH, TOKENIZER, "tokenizer"], cwd=folder, env=online, check=True)
    subprocess.run([python, "-B", "-c", "import pictures; pictures.write_data()"], cwd=folder, check=True)
    write_problems(folder / "problems.jsonl")
    with checker("libraries", folder, python, OFFLINE | REUSE_MEMORY, trains=True, epochs=1) as check:
        yield check


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_with_its_cause_and_its_twin_is_clean(check, name):
    kind, words = FAULTS[name]
    faulty, mended = (check(name, is_faulty) for is_faulty in (True, False))
    assert (kinds(faulty), kinds(mended), faulty["error"], mended["error"]) == ({kind}, set(), None, None)
    assert words in finding_of(faulty, kind)


@pytest.mark.parametrize("name", ["masked_model", "translation", "sft", "sft_with_packing", "with_timm"])
def test_a_sound_training_has_no_finding_and_its_validation_is_seen(check, name):
    report = check(name)
    assert (kinds(report), kinds(report, "note"), report["error"]) == (set(), set(), None)
    assert [one["role"] for one in report["loaders"]] == ["training", "validation"]
    assert not [one for one in report["unchecked"] if "failed" in one["why"] or one["what"] == "leak"]


def test_a_trainers_loaders_are_named_by_their_data_sets_lines(check):
    loaders = check("leak", False)["loaders"]
    lines = (Path(__file__).parent / "scripts" / "libraries.py").read_text().splitlines()
    named = [lines[int(one["made_at"].rpartition(":")[2]) - 1].strip() for one in loaders]
    assert named == ["train_dataset=training,", "eval_dataset=validation,"]


def test_lightning_validates_though_its_epochs_are_cut(check):
    validation = check("preprocessing_differs", False)["loaders"][1]
    assert (validation["role"], validation["is_read_by_the_check"]) == ("validation", False)


def test_a_sampler_that_accelerate_divides_again_is_the_cause(check):
    faulty, mended = (check("divided_twice", is_faulty, ranks=2) for is_faulty in (True, False))
    assert (kinds(faulty), kinds(mended)) == ({"missing"}, set())
    assert "again by Accelerate. Remove the `DistributedSampler`" in finding_of(faulty, "missing")


def test_a_stream_that_one_rank_reads_for_all_is_said_to_be(check):
    report = check("a_stream_for_all_ranks", ranks=2)
    assert (kinds(report), report["loaders"][0]["reads_for"]) == (set(), 2)


def test_a_stream_with_one_shard_leaves_a_worker_idle(check):
    faulty, mended = (check("idle_workers", is_faulty, trains=False) for is_faulty in (True, False))
    assert (kinds(faulty), kinds(mended)) == ({"idle_workers"}, set())
    assert "num_shards" in finding_of(faulty, "idle_workers")


def test_a_failed_resume_of_a_stateful_loader_is_laid_to_its_data_set(check):
    fix = finding_of(check("a_shuffle_buffer", trains=False), "resume")
    assert ("`datasets` keeps this state itself" in fix, "StatefulDataLoader" in fix) == (True, False)


@pytest.mark.parametrize("name", ["with_grain", "with_nodes"])
def test_loaders_without_a_dataloader_are_checked_and_resumed(check, name):
    faulty, mended = (check(name, is_faulty, trains=False, ranks=2) for is_faulty in (True, False))
    assert (kinds(faulty), kinds(mended)) == ({"repeated"}, set())
    assert "state_dict" not in str(mended["unchecked"])
