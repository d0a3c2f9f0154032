"""Each fault that a loader can commit is caught, for the right reason."""

import pytest
from support import PLUGINS, Folder

REASONS = {
    "repeats": "epoch 2 gave 203 ids for 200 samples: 3 repeated",
    "omits": "epoch 2 gave 199 ids for 200 samples: 1 missing",
    "ranks_overlap": "400 ids for 200 samples: 200 repeated",
    "ignores_filter": "160 outside the filter",
    "wrong_labels": "targets have the wrong label",
    "wrong_boxes": "targets have the wrong boxes",
    "boxes_not_flipped": "boxes that do not follow their flip",
    "swapped_channels": "swapped colour channels",
    "not_normalised": "were not normalised",
    "other_pixels": "wrong pixels for their id",
    "constant": "are a constant",
    "wrong_type": "wrong type: torch.float64",
    "wrong_shape": "wrong shape: (32, 32, 3)",
    "no_flip": "sampled images are flipped",
    "no_cutout": "have no cutout",
    "unshuffled": "not shuffled",
    "same_order": "the same order in every epoch",
}
# Ids, targets, pixels and order are checked apart, so one loader can commit a fault against each.
# A loader is named by its faults. With two ranks, only the second spoils its batches.
INVALID = {
    "repeats-not_normalised": {},
    "omits-constant": {},
    "ranks_overlap-swapped_channels": {"ranks": 2},
    "ignores_filter-no_flip": {"filtered": True},
    "wrong_labels-no_cutout": {},
    "unshuffled-wrong_shape": {},
    "same_order-other_pixels": {},
    "wrong_boxes": {"dataset": "coco"},
    "boxes_not_flipped": {"dataset": "coco"},
    "wrong_type": {},
}
GRID = {"dataset": "cifar10", "batch_size": 8, "workers": 0, "epochs": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Measure the faulty loaders and two sound ones in one run."""
    loaders = [*INVALID, "none", "uneven_ranks"]
    plugin = str(PLUGINS / "faulty.py")
    grids = [GRID | settings | {"library": loader} for loader, settings in INVALID.items()]
    grids += [
        GRID | {"library": "none", "dataset": ["coco", "tiny"]},
        GRID | {"library": "none", "epochs": 1, "consumer": 20, "max_seconds": 0.3},
        GRID | {"library": "uneven_ranks", "ranks": 2, "consumer": ["none", "model"], "batch_size": 60},
    ]
    folder = Folder(tmp_path_factory.mktemp("faults")).configure(
        libraries=loaders,
        adapters={name: {"file": plugin, "options": {"faults": name.split("-")}} for name in loaders},
        datasets={"cifar10": {"limit": 200}, "coco": {"limit": 20}, "tiny": {"kind": "random", "count": 3}},
        experiments={"faults": grids},
    )
    folder.output = folder.run()
    return folder


@pytest.mark.parametrize("fault", REASONS)
def test_a_wrong_delivery_is_invalid_and_has_no_speed(run, fault):
    [loader] = [name for name in INVALID if fault in name.split("-")]
    [row] = run.rows(library=loader)
    assert row["status"] == "invalid"
    assert REASONS[fault] in row["reason"]
    assert row["samples_per_s"] == row["paper_samples_per_s"] == ""
    [bar] = [bar for bar in run.table("figures/faults.csv") if bar["library"] == loader]
    assert (bar["status"], bar["median"]) == ("invalid", "")


@pytest.mark.parametrize("loader", INVALID)
def test_a_loader_is_blamed_for_no_more_than_it_did(run, loader):
    [row] = run.rows(library=loader)
    faults, blamed = loader.split("-"), row["reason"].split("; ")
    if "other_pixels" in faults:  # another sample's picture can pass for a second fault in the pixels
        blamed = {"pixels" if "sampled images" in reason else reason for reason in blamed}
    assert len(blamed) == len(faults), row["reason"]


def test_the_same_loader_without_a_fault_is_ok(run):
    rows = run.rows(library="none", epochs=2) + run.rows(library="uneven_ranks", consumer="none")
    assert {row["dataset"]: (row["status"], row["samples"]) for row in rows} == {
        "cifar10": ("ok", "400"),
        "coco": ("ok", "40"),
        "tiny": ("ok", "6"),
    }


def test_an_epoch_that_is_cut_short_is_partly_checked(run):
    [row] = run.rows(library="none", consumer=20)
    assert (row["status"], row["checked"], row["shuffle_score"]) == ("ok", "partial", "")
    assert 0 < int(row["samples"]) < 200
    assert row["emulated"] == "accelerator"


def test_ranks_with_unequal_batch_counts_finish(run):
    rows = run.rows(library="uneven_ranks")
    assert [(row["status"], row["samples"], row["backend"]) for row in rows] == [("ok", "400", "gloo")] * 2


def test_the_last_lines_count_the_statuses(run):
    assert f"Cells:    {len(INVALID)} invalid, 5 ok" in run.output
