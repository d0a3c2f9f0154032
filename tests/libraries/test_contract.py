"""Every built-in adapter does equal work, over whole epochs.

An `ok` row has passed each check on what was delivered; test_faults.py shows that those can fail.
"""

import gzip
import os
import subprocess
import sys

import loopback_only
import pytest
from mixed_images import DEEP_WHITE, write_deep_set, write_mixed_set
from support import PAPER_LIBRARIES, Folder, build_environments, sample_data

from loaderbench.files import files_in, read_json
from loaderbench.libraries import built_in, built_in_names
from loaderbench.pipeline.images import open_header, open_image, orientation_of
from loaderbench.samples import StoredSamples, labels_of

LIBRARIES = os.environ.get("LOADERBENCH_LIBRARIES", " ".join(built_in_names())).split()
COMMON = {"batch_size": 8, "epochs": 2}
FILTERED_COCO = {"dataset": "coco", "filtered": True}
REMOTE_COCO = FILTERED_COCO | {"workers": 2, "ranks": 2, "storage": "near"}
FILTERED_ON_TWO_RANKS = {"workers": 0, "ranks": 2, "filtered": True}
# Counts that divide evenly among neither batches, workers nor ranks.
CASES = {
    "two workers and a random crop": {"dataset": "pets", "workers": 2},
    "two ranks and a filter": {"dataset": "whole_pets", **FILTERED_ON_TWO_RANKS},
    "filtered detection on two ranks from S3": REMOTE_COCO,
    "two ranks, a filter and a random crop": {"dataset": "pets", **FILTERED_ON_TWO_RANKS},
    "detection in small batches": FILTERED_COCO | {"workers": 1, "batch_size": 2},
    "small images from S3": {"dataset": "cifar10", "workers": 2, "storage": "near"},
    # Its warm-up leaves an epoch unfinished, in workers that last.
    "tuned, with a random crop": {"dataset": "pets", "workers": 2, "tuning": "tuned", "batch_size": 4},
    "tuned, without workers": {"dataset": "whole_pets", "workers": 0, "tuning": "tuned"},
    "tuned detection on two ranks from S3": REMOTE_COCO | {"tuning": "tuned"},
    "resumed": {"dataset": "pets", "workers": 2, "resume": True},
    "resumed on two ranks from S3, tuned": {
        **{"dataset": "cifar10", "workers": 2, "ranks": 2},
        **{"storage": "near", "tuning": "tuned", "resume": True},
    },
}


def cases_of(library):
    """List a library's cases. All of them for all libraries would take too long."""
    can_resume = bool(built_in(library).resumes)
    if "LOADERBENCH_LIBRARIES" in os.environ:
        return [case for case in CASES if can_resume or "resume" not in CASES[case]]
    # A resumed cell also makes the usual passes, so it stands for the plain one.
    first = "resumed" if can_resume else "two workers and a random crop"
    if library in PAPER_LIBRARIES:  # test_smoke.py has them on one rank, with no filter and no crop
        return [
            *[first] * can_resume,
            "two ranks, a filter and a random crop",
            "tuned detection on two ranks from S3",
        ]
    if library == "litdata":  # whose workers count epochs by themselves
        return [
            first,
            "tuned, with a random crop",
            "two ranks and a filter",
            "tuned detection on two ranks from S3",
        ]
    # The second has two ranks and a filter too.
    return [first, "tuned detection on two ranks from S3"]


CELLS = [(case, library) for library in LIBRARIES for case in cases_of(library)]
ONE_DETECTION_STEP = {
    **{"dataset": "coco", "library": "pytorch", "consumer": "model"},
    **{"batch_size": 1, "workers": 0, "start": "cold", "max_seconds": 0.1},
}
needs_a_namespace = pytest.mark.skipif(
    not loopback_only.is_possible(), reason="this system allows no network namespaces"
)


def settings_of(case, library):
    """Return the case's settings, or the nearest that the library can do."""
    settings, unsupported = (
        {"storage": "local", "ranks": 1, "filtered": False, "tuning": "stock", "resume": False}
        | CASES[case]
        | {"library": library},
        built_in(library).unsupported,
    )
    if settings["workers"] == 0 and "workers=0" in unsupported:
        settings["workers"] = 1
    if {"local": "local", "near": "remote"}[settings["storage"]] in unsupported:
        settings["storage"] = "near" if "local" in unsupported else "local"
    return settings


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Measure all cells in one run, which can reach nothing but loopback."""

    def files(name):
        is_real = "LOADERBENCH_SAMPLE_DATA" in os.environ
        return {"path": str(sample_data(name)), "if_missing": "fail"} if is_real else {}

    folder = Folder(tmp_path_factory.mktemp("contract"))
    write_mixed_set(folder.path / "pets", 84)
    (folder.path / "pets" / "dog").rename(folder.path / "pets" / "guinea pig")
    write_deep_set(folder.path / "pets", 17)
    pets = {"kind": "imagefolder", "path": "pets", "size": 64, "filter": ["cat", "guinea pig"]}
    folder.configure(
        libraries=LIBRARIES,
        datasets={
            "pets": pets,
            "whole_pets": pets | {"transform": "paper"},
            "cifar10": {"limit": 250, **files("cifar10")},
            "coco": {"limit": 101, "filter": ["person", "pizza"], **files("coco")},
        },
        storage={"near": {"kind": "minio", "rtt_ms": 1}},
        experiments={
            "contract": [COMMON | settings_of(case, library) for case, library in CELLS],
            "model": ONE_DETECTION_STEP,
        },
    )
    build_environments(LIBRARIES)
    wrapper = loopback_only.wrapper(folder.path / "tries") if loopback_only.is_possible() else ()
    folder.output = folder.run("summarise", wrapper=wrapper)
    return folder


def stored_samples(run, dataset):
    """Return the samples that the run ingested for a data set, and the names of their classes."""
    key = read_json(run.results / "plan.json")["sources"][dataset]["key"]
    folder = run.path / "data" / "samples" / key
    summary = read_json(folder / "samples.json")
    return StoredSamples(folder, summary["task"]), summary["classes"]


@pytest.mark.parametrize(("case", "library"), CELLS)
def test_each_sample_arrives_once_an_epoch(run, library, case):
    settings = {axis: str(value).lower() for axis, value in settings_of(case, library).items()}
    [row] = run.rows(**settings)
    assert (row["status"], row["reason"], row["checked"]) == ("ok", "", "full")
    assert {"pixels", "crop", "replay"}.isdisjoint(row["unchecked"].split("; ")) or row["filtered"] == "true"

    samples, classes = stored_samples(run, row["dataset"])
    kept = read_json(run.results / "plan.json")["config"]["datasets"][row["dataset"]]["filter"]
    wanted = sum(
        row["filtered"] == "false" or any(classes[label] in kept for label in labels_of(sample.target))
        for sample in samples
    )
    evening_out = 2 * (int(row["ranks"]) - 1)
    assert abs(int(row["samples"]) - 2 * wanted) <= evening_out
    assert int(row["samples"]) == 2 * wanted + int(row["repeated"]) - int(row["dropped"])
    assert bool(row["resume_s"]) == (row["resume"] == "true")
    # LitData has no buffer, and mixes only the few samples of one chunk.
    least = 0.1 if library == "litdata" else 0.3
    assert float(row["shuffle_score"]) > (
        0 if row["resume"] == "true" and row["storage"] == "near" else least
    )
    assert row["version"]


def is_upright_jpeg(content):
    header = open_header(content)
    return header.format == "JPEG" and header.mode != "CMYK" and orientation_of(header) == 1


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("dataset", ["pets", "coco"])
def test_the_format_holds_the_same_bytes(run, library, dataset):
    record = run.results / "records" / f"{run.rows(library=library, dataset=dataset)[0]['record']}.json"
    copy = run.path / "data" / "copies" / read_json(record)["data"]["copy"] / "files"
    contents = (path.read_bytes() for path in files_in(copy))
    stored = b"".join(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in contents)
    samples, _ = stored_samples(run, dataset)
    assert (samples.are_plain_jpegs, samples.white) == {"pets": (False, DEEP_WHITE), "coco": (True, None)}[
        dataset
    ]
    for image in (samples[id].image for id in range(0, len(samples), 20 if dataset == "coco" else 1)):
        if library == "ffcv" and not is_upright_jpeg(image):
            image = open_image(image, samples.white).tobytes()
        # In pieces, since ArrayRecord puts a header into every 64 kB.
        pieces = [image[at : at + 200] for at in range(0, len(image), max(200, len(image) // 10))]
        assert sum(piece not in stored for piece in pieces) <= 1


@pytest.mark.skipif("pytorch" not in LIBRARIES, reason="it uses PyTorch's loader")
def test_faster_rcnn_takes_the_batches(run):
    [row] = run.rows(consumer="model")
    assert (row["status"], row["checked"]) == ("ok", "partial")


@pytest.mark.skipif("ffcv" not in LIBRARIES, reason="only FFCV compiles")
def test_only_ffcvs_first_job_compiles_everything_and_shows_a_first_start(run):
    first, *later = sorted(run.rows(library="ffcv"), key=lambda row: row["started_at"])
    assert (first["reused_code"], bool(first["opening_s"])) == ("false", True)
    assert {(row["reused_code"], row["opening_s"]) for row in later} == {("true", "")}


def test_all_libraries_share_their_versions_of_the_rest(run):
    versions = [read_json(path)["versions"] for path in (run.results / "records").iterdir()]
    for package in ("python", "torch", "numpy", "pillow"):
        assert len({installed[package] for installed in versions}) == 1, package


def test_each_format_has_its_cost(run):
    rows = [row for row in run.table("formats.csv") if row["dataset"] == "pets"]
    assert sorted(name for row in rows for name in row["libraries"].split()) == sorted(LIBRARIES)
    image_bytes = stored_samples(run, "pets")[0].image_bytes
    # Gzip shrinks the headers that small JPEGs share.
    assert all(float(row["convert_s"]) > 0 and int(row["stored_bytes"]) > 0.7 * image_bytes for row in rows)


def test_no_library_seems_to_damage_its_copy(run):
    assert "made again" not in run.output


def test_traffic_is_counted_only_where_it_can_be(run):
    if "pytorch" in LIBRARIES:  # which asks for each sample once
        [row] = run.rows(library="pytorch", storage="near", dataset="coco", tuning="tuned")
        assert (row["requests"], int(row["bytes_fetched"]) > 0) == (row["samples"], True)
    assert not any(row["bytes_fetched"] for row in run.rows(storage="local"))


@needs_a_namespace
def test_no_library_reports_home(run):
    assert (run.path / "tries").read_text() == "0"


@needs_a_namespace
def test_a_try_to_leave_loopback_would_be_counted(tmp_path):
    # The address is reserved for examples, and the namespace has no route to it.
    control = [sys.executable, "-c", "import socket; socket.socket().connect_ex(('192.0.2.1', 9))"]
    subprocess.run([*loopback_only.wrapper(tmp_path / "tries"), *control], check=True)
    assert int((tmp_path / "tries").read_text()) > 0
