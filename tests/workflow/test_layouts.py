"""Each layout goes through a run without a `kind`, and is read alike from a bucket and by use_loader.py."""

import layouts
import pytest
from advised import export_of, run_with
from layouts import LAYOUTS, PACKINGS, check_pixels, ingested, pets, written
from support import Folder

from loaderbench.datasets.ingest import read_summary
from loaderbench.datasets.inspection import inspect_path
from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.libraries.shared.locations import credential_variables
from loaderbench.plan import layout as places
from loaderbench.plan.plan import Plan
from loaderbench.samples import StoredSamples
from loaderbench.storage.embedded import BUCKET, running_minio

TRAIN, VAL = pets(24), pets(3, "v")
# From the samples on, all layouts take one way, so these stand for the rest.
RUN = {layouts.unlabelled: None, layouts.csv: "zip", layouts.parquet: None, layouts.yolo: "tar.gz"}


def test_a_run_finds_each_kind_and_delivers_its_samples(tmp_path):
    datasets = {
        layout.__name__: {
            "path": str(written(tmp_path / layout.__name__, layout(TRAIN, VAL), packing)),
            "size": 32,
        }
        for layout, packing in RUN.items()
    }
    (work := tmp_path / "work").mkdir()
    grid = {"dataset": list(datasets), "batch_size": 4, "workers": 0}
    folder = Folder(work).configure(
        libraries=["pytorch", "webdataset"], datasets=datasets, experiments={"own": grid}
    )
    assert "Note: All images lie in photos/" in folder.run("summarise")
    assert {(row["status"], row["samples"]) for row in folder.table()} == {("ok", "24")}
    assert len(folder.table()) == 2 * len(RUN)
    plan = Plan.from_folder(folder.results)
    for layout in RUN:
        settings, source = plan.config.datasets[layout.__name__], plan.sources[layout.__name__]
        stored = work / places.marker(places.SAMPLES, source.key).parent
        assert settings.kind == LAYOUTS[layout]
        check_pixels(StoredSamples(stored, settings.task), read_summary(stored).classes)
    assert folder.planned_records() == set(plan.by_record)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with running_minio(minio_program(), folder / "minio", folder / "log") as server:
        yield server


@pytest.fixture
def uploaded(server, monkeypatch, tmp_path):
    """Return a function that puts a file or a folder in the bucket, and gives its URL."""
    for name, value in credential_variables(server.access).items():
        monkeypatch.setenv(name, value)

    def upload(path):
        for file in [path] if path.is_file() else filter(lambda one: one.is_file(), path.rglob("*")):
            key = str(file.relative_to(tmp_path.parent))
            server.bucket.s3.put_object(Bucket=BUCKET, Key=key, Body=file.read_bytes())
        return f"s3://{BUCKET}/{path.relative_to(tmp_path.parent)}"

    return upload


@pytest.mark.parametrize(
    ("layout", "packing"),
    [
        *((layout, None) for layout in LAYOUTS),
        *((one, packing) for one in (layouts.voc, layouts.parquet, layouts.shards) for packing in PACKINGS),
    ],
)
def test_a_bucket_reads_like_a_disk(tmp_path, uploaded, layout, packing):
    url = uploaded(path := written(tmp_path, layout(TRAIN[:6], VAL), packing))
    assert inspect_path({"path": url}) == inspect_path({"path": str(path)})
    samples, summary = ingested(url, tmp_path / "samples")
    assert len(samples) == 6
    check_pixels(samples, summary.classes)


@pytest.mark.parametrize(("layout", "packing"), [(layouts.parquet, None), (layouts.avif, "zip")])
def test_use_loader_reads_what_was_packed_in_a_bucket(tmp_path, uploaded, monkeypatch, layout, packing):
    url = uploaded(written(tmp_path, layout(TRAIN, VAL), packing))
    monkeypatch.chdir(tmp_path)
    export = export_of(url, workers=0, size=32)
    output = run_with("pytorch", export.path, folder=tmp_path, addons=["avif"] * export.about.has_avif)
    assert "Epoch 1: 24 samples" in output
