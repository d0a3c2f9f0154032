"""The lines that the advice prints give a user's own Dataset the batches of the timed DataLoader."""

import re
import textwrap

import pytest
from advised import export_of, run_with
from layouts import class_folders, pets, resized_coco, written

from loaderbench.workloads.images.advice.own_dataset import lines_to_change

# A user's script, into which each part is pasted. The exported one, with the same draws, is the reference.
SCRIPT = """
import json, random, torch
from torch.utils.data import DataLoader, Dataset
import use_loader
{top}

class Mine({bases}):
    def __init__(self):
        self.rows = [json.loads(line) for line in open("loader/files/train.jsonl")]

    def __len__(self):
        return len(self.rows)

    def fetch(self, index):
        path, target = self.rows[index]
        return open(f"{{use_loader.DATA}}/{{path}}", "rb").read(), target

    def decode(self, fetched):
        random.seed(fetched[0])
{decode}

    def __getitem__(self, index):
        path, target = self.rows[index]
        path = f"{{use_loader.DATA}}/{{path}}"
        random.seed(open(path, "rb").read())
{item}

dataset, device = Mine(), "cpu"
{loader}
timed, expected = use_loader.usual_transform(is_training=True), []
for index in range(len(dataset)):
    content, target = dataset.fetch(index)
    random.seed(content)
    image, target = timed(content, target)
    expected.append((timed.normaliser(image[None])[0], str(target)))
for images, targets in train_loader:
{step}
    assert images.dtype == torch.float32
    for image, target in zip(images, targets):
        target = str(target if isinstance(target, dict) else int(target))
        expected.pop([torch.equal(image, one) and target == own for one, own in expected].index(True))
print(len(expected), "left;", train_loader.batch_size, train_loader.persistent_workers)
"""


def pasted(lines):
    """Put each part where the comment above it says."""
    top, item, loader, *step = re.split(r"(?m)^#.*\n", lines)[1:]
    is_concurrent = "ConcurrentFetches" in top
    return SCRIPT.format(
        top=top,
        bases="ConcurrentFetches, " * is_concurrent + "Dataset",
        decode=textwrap.indent(item * is_concurrent, " " * 8),
        item=textwrap.indent(item * (not is_concurrent), " " * 8),
        loader=loader,
        step=textwrap.indent("".join(step), " " * 4),
    )


@pytest.mark.parametrize(
    ("writer", "tuning", "decoder", "storage"),
    [
        (class_folders, "tuned", "draft", "local"),
        (class_folders, "tuned", "pillow", "s3"),
        (resized_coco, "stock", "pillow", "local"),
    ],
    ids=["draft", "from S3", "boxes"],
)
def test_the_pasted_lines_deliver_the_timed_batches(tmp_path, monkeypatch, writer, tuning, decoder, storage):
    monkeypatch.chdir(tmp_path)
    path = written(tmp_path, writer(pets(6), pets(2, "v")))
    export = export_of(path, decoder=decoder, tuning=tuning, storage=storage, size=16)
    lines = lines_to_change(export, "cpu")
    (tmp_path / "out" / "mine.py").write_text(pasted(lines))
    assert f"0 left; 2 {tuning == 'tuned'}" in run_with("pytorch", "mine.py", folder=tmp_path / "out")
    assert len(lines.splitlines()) <= 18


def test_the_usual_transform_stays_and_another_library_has_no_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export = export_of(
        written(tmp_path, class_folders(pets(2), pets(2, "v"))), "out", "pytorch", "torchvision", "stock"
    )
    lines = lines_to_change(export, "cuda")
    assert "import" not in lines
    assert "batch_size=2, num_workers=1, pin_memory=True" in lines
    assert lines_to_change(export_of("pets", library="webdataset"), "cpu") == ""
