"""Measures what `loaderbench check` costs, and its waiting share against known ones.

Run it on an idle machine.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image
from result import Result, report

from loaderbench.harness.install.environments import Environment
from loaderbench.system import proctree

COMMAND = Path(sys.executable).with_name("loaderbench")
INDEXES, VALIDATION, BATCH_SIZE, SAMPLE_MS = 1_281_167, 50_000, 16, 5
PHOTOS_FOLDER = Path(os.environ["PHOTOS"]).resolve() if "PHOTOS" in os.environ else None
SCRIPT = f"""
import os, sys, time, torch
from torch.utils.data import DataLoader, DistributedSampler

size, workers, sample_ms, step_ms = map(float, sys.argv[1:])

class Naps:
    def __len__(self):
        return int(size)

    def __getitem__(self, index):
        time.sleep(sample_ms / 1000)
        return torch.rand(3, 32, 32)

torch.distributed.init_process_group("gloo") if "RANK" in os.environ else None
sampler = DistributedSampler(Naps(), int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0)))
loader = DataLoader(Naps(), {BATCH_SIZE}, sampler=sampler, num_workers=int(workers))
weight = torch.ones(1, requires_grad=True)
for epoch in range(90):
    sampler.set_epoch(epoch)
    for batch in loader:
        weight.sum().backward()
        time.sleep(step_ms / 1000)
"""
CALLS = """
import ctypes, json, os, sys, time, timeit
began = time.perf_counter()
import torch
seconds, libc = {"importing torch": time.perf_counter() - began}, ctypes.CDLL(None)
calls = {
    "opening a file in Python": lambda: open("calls.py", "rb").close(),
    "opening a file in native code": lambda: libc.close(libc.open(b"calls.py", os.O_RDONLY)),
    "sharing a tensor": lambda: torch.ones(1).share_memory_(),
}
seconds |= {name: timeit.timeit(call, number=5000) / 5000 for name, call in calls.items()}
print(json.dumps(seconds))
"""


LARGE = f"""
import sys, torch
from PIL import Image
from torch.utils.data import DataLoader, DistributedSampler

class Files:
    def __init__(self, folder, size):
        self.folder, self.size = folder, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        with open(f"{{self.folder}}/{{index // 1000}}/{{index % 1000}}.png", "rb") as file:
            pixels = Image.open(file).tobytes()
        return torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(3, 8, 8) / 255, index % 10

torch.distributed.init_process_group("gloo")
training, validation = Files("train", {INDEXES}), Files("val", {VALIDATION})
sampler = DistributedSampler(training)
train_loader = DataLoader(training, {BATCH_SIZE}, sampler=sampler, num_workers=2)
in_order = DistributedSampler(validation, shuffle=False)
val_loader = DataLoader(validation, {BATCH_SIZE}, sampler=in_order, num_workers=2)
weight = torch.ones(1, requires_grad=True)
for epoch in range(90):
    sampler.set_epoch(epoch)
    for batch in train_loader:
        weight.sum().backward()
    with torch.no_grad():
        list(val_loader)
"""
PHOTOS = """
import random, sys, time, torch
from torchvision import datasets, transforms as T

steps = T.Compose([T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(0.5, 0.25)])
photos = datasets.ImageFolder(sys.argv[1], steps)
torch.set_num_threads(1)
collate = torch.utils.data.default_collate
Fetcher, seconds = torch.utils.data._utils.fetch._MapDatasetFetcher, [0, 0]
for _ in range(6):  # passes of the 20 batches that the check loads
    fetcher = Fetcher(photos, True, collate, False)
    fetcher.fetch([0])  # which sets the hook up
    ways = [lambda keys: collate([photos[key] for key in keys]), fetcher.fetch]
    for turn in range(20):  # both load the same batch with the same crops, and take turns to go first
        keys = random.choices(range(len(photos)), k=16)
        for way in (turn % 2, 1 - turn % 2):
            torch.manual_seed(turn)
            began = time.perf_counter()
            ways[way](keys)
            seconds[way] += time.perf_counter() - began
print(seconds[1] / seconds[0])
"""


def check(script: str, ranks: int, *arguments: float) -> tuple[dict[str, Any], float, int]:
    """Return the report, the seconds, and the most memory that all the processes held together."""
    Path("train.py").write_text(script)
    python, peak_bytes = Environment.from_lock("pytorch").ensure(), 0
    command = [COMMAND, "check", "--json", "--ranks", ranks, "--", python, "train.py", *arguments]
    start = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        while ranks > 1 and process.poll() is None:  # watching would disturb the waits
            totals = (
                Path(f"/proc/{pid}/smaps_rollup") for pid in (process.pid, *proctree.descendants(process.pid))
            )
            peak_bytes = max(peak_bytes, sum(proctree.read_kilobyte_fields(path, "Pss") for path in totals))
            time.sleep(0.2)
        answer = json.loads(process.communicate()[0])
    assert process.returncode == 0, answer
    return answer, time.monotonic() - start, peak_bytes


def write_files(folder: Path, count: int) -> None:
    """Write a thousand pictures of 8 × 8 pixels, and a folder of links to them for each further thousand."""
    for number in range(count):
        path = folder / f"{number // 1000}/{number % 1000}.png"
        if number % 1000 == 0:
            path.parent.mkdir(parents=True)
        if number < 1000:
            Image.frombytes("RGB", (8, 8), os.urandom(192)).save(path)
        else:
            path.hardlink_to(folder / f"0/{number % 1000}.png")


def scale() -> Iterator[Result]:
    write_files(Path("train"), INDEXES)
    write_files(Path("val"), VALIDATION)
    answer, seconds, peak_bytes = check(LARGE, 2)
    training, validation = answer["loaders"]
    what = "Seconds for {epochs} epochs of {samples:,} files on two ranks".format(**training)
    compared = " ".join(one["why"] for one in answer["unchecked"] if one["what"] == "leak")
    yield Result(f"{what}, beside {validation['samples']:,} for validation", seconds, 0, 30, compared)
    yield Result("GB that it takes, with the script's own", peak_bytes / 1e9, 0, 2)


def waiting() -> Iterator[Result]:
    for workers, share in ((0, 0.5), (2, 0), (2, 0.5), (2, 0.8), (4, 0.25)):
        batch_ms = BATCH_SIZE * SAMPLE_MS / max(1, workers)
        step_ms = batch_ms * ((1 - share) / (1 if workers else share) if share else 1.5)
        measured = check(SCRIPT, 1, 10_000, workers, SAMPLE_MS, step_ms)[0]["timing"]["wait_share"]
        yield Result(
            f"A waiting share of {share:g}, with {workers} workers",
            measured,
            max(0, share - 0.05),
            share + 0.05,
        )


def hook() -> Iterator[Result]:
    if not PHOTOS_FOLDER:
        sys.exit("Name class folders of photos in the variable PHOTOS, or leave `hook` out with --only.")
    Path("photos.py").write_text(PHOTOS)
    python = Environment.from_lock("pytorch").ensure()
    yield Result(
        "A photo's loading time with the hook, over without",
        _last_line([python, "photos.py", PHOTOS_FOLDER]),
        0,
        1.05,
    )


def _last_line(command: list[Any]) -> Any:
    """Run a script that has no loader under the check, and return the JSON that it prints last."""
    checked = subprocess.run([COMMAND, "check", "--json", "--", *command], capture_output=True)
    return json.loads(json.loads(checked.stdout)["error"].splitlines()[-1])


def guard() -> Iterator[Result]:
    """Measure what the guard adds to a call. The limit is a tenth of a photo's decoding."""
    Path("calls.py").write_text(CALLS)
    command = [str(Environment.from_lock("pytorch").ensure()), "calls.py"]
    subprocess.run(command, capture_output=True, check=True)  # this fills the page cache
    plain = json.loads(subprocess.check_output(command))
    guarded = _last_line(command)
    yield Result(
        "Times as long to import torch", guarded["importing torch"] / plain.pop("importing torch"), 0, 2
    )
    for name, seconds in plain.items():
        yield Result(f"Milliseconds added to {name}", 1000 * (guarded[name] - seconds), 0, 0.3)


if __name__ == "__main__":
    report(__doc__, scale, waiting, hook, guard)
