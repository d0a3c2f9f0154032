"""Each fault that a loader can commit is caught, for the right reason."""

import pytest
from support import PLUGINS, Folder

# With two ranks, only the second spoils its batches.
INVALID = {
    "repeats": ({}, "epoch 2 gave 203 ids for 200 samples: 3 repeated"),
    "omits": ({}, "epoch 2 gave 199 ids for 200 samples: 1 missing"),
    "ranks_overlap": ({"ranks": 2}, "400 ids for 200 samples: 200 repeated"),
    "ignores_filter": ({"filtered": True}, "160 outside the filter"),
    "wrong_labels": ({}, "targets have the wrong label"),
    "wrong_boxes": ({"dataset": "coco"}, "targets have the wrong boxes"),
    "boxes_not_flipped": ({"dataset": "coco"}, "boxes that do not follow their flip"),
    "swapped_channels": ({"ranks": 2}, "swapped colour channels"),
    "not_normalised": ({}, "were not normalised"),
    "other_pixels": ({}, "wrong pixels for their id"),
    "constant": ({}, "are a constant"),
    "wrong_type": ({}, "wrong type: torch.float64"),
    "wrong_shape": ({}, "wrong shape: (32, 32, 3)"),
    "no_flip": ({}, "sampled images are flipped"),
    "no_cutout": ({}, "have no cutout"),
    "unshuffled": ({}, "not shuffled"),
    "same_order": ({}, "the same order in every epoch"),
}
GRID = {"dataset": "cifar10", "batch_size": 8, "workers": 0, "epochs": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    faults = [*INVALID, "none", "uneven_ranks"]
    grids = [GRID | settings | {"library": fault} for fault, (settings, _) in INVALID.items()]
    grids += [
        GRID | {"library": ["none"]},
        GRID | {"library": "none", "dataset": ["coco", "tiny"]},
        GRID | {"library": "none", "epochs": 1, "consumer": 20, "max_seconds": 0.3},
        GRID | {"library": "uneven_ranks", "ranks": 2, "consumer": ["none", "model"], "batch_size": 60},
    ]
    folder = Folder(tmp_path_factory.mktemp("faults")).configure(
        libraries=faults,
        adapters={name: {"file": str(PLUGINS / "faulty.py"), "options": {"fault": name}} for name in faults},
        datasets={"cifar10": {"limit": 200}, "coco": {"limit": 20}, "tiny": {"kind": "random", "count": 3}},
        experiments={"faults": grids},
    )
    folder.output = folder.run()
    return folder


@pytest.mark.parametrize("fault", INVALID)
def test_a_wrong_delivery_is_invalid_and_has_no_speed(run, fault):
    [row] = run.rows(library=fault)
    assert row["status"] == "invalid"
    assert INVALID[fault][1] in row["reason"]
    assert ";" not in row["reason"] or fault == "other_pixels", "it is blamed for more than it did"
    assert row["samples_per_s"] == row["paper_samples_per_s"] == ""
    [bar] = [bar for bar in run.table("figures/faults.csv") if bar["library"] == fault]
    assert (bar["status"], bar["median"]) == ("invalid", "")


def test_the_same_loader_without_a_fault_is_ok(run):
    rows = run.rows(library="none", epochs=2)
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
    assert f"Cells:    {len(INVALID)} invalid, 6 ok" in run.output
