"""Configs, COCO files and records with random changes give a result or a refusal, and never a traceback."""

import contextlib
import copy
import json
from unittest import mock

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from stored import copy_of_version1

from loaderbench.analysis.tables import raw_tables
from loaderbench.config.datasets import CocoSettings
from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.datasets import coco
from loaderbench.datasets.sources import locate, read_listing
from loaderbench.errors import UserError
from loaderbench.plan.plan import Plan
from loaderbench.plan.planner import Planner
from loaderbench.workloads.images.data.preparing import prepare

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 10**400, float("nan"), float("inf")),
    *("", "text", "~nobody_here", "a\0", "a" * 5000, "../..", [], [[]], [None], ["a", 1], {}, {"a": None}),
]
REMOVED = object()
CONFIG = {
    "name": "mine",
    "libraries": ["pytorch", "tuned"],
    "adapters": {"tuned": {"base": "webdataset", "options": {"shard_mb": 1}, "requirements": []}},
    "datasets": {
        "noise": {"kind": "random", "count": 10, "filter": ["1"], "transform": "paper"},
        "signs": {"kind": "coco", "path": "signs", "if_missing": "standin", "split": "val", "limit": 3},
    },
    "storage": {"disk": {"kind": "local", "path": "copies"}, "link": {"kind": "minio", "rtt_ms": 1}},
    "experiments": {"sweep": [{"dataset": ["noise", "signs"], "storage": ["disk", "link"], "consumer": 2}]},
    "run": ["sweep"],
}


def places_in(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 2)) if isinstance(value, list) else ()
    return [(key, *place) for key in keys for place in [(), *places_in(value[key])]]


def mutated(original, data):
    """Return a copy in which one value, at any depth, is replaced or removed."""
    *way, last = data.draw(st.sampled_from(places_in(original)))
    parent = changed = copy.deepcopy(original)
    for key in way:
        parent = parent[key]
    if (value := data.draw(st.sampled_from([REMOVED, *ODD_VALUES]))) is REMOVED:
        del parent[last]
    else:
        parent[last] = value
    return changed


def try_mutations(original, read, examples):
    """Read the original, which must work, and then mutations of it. Some must work, and some be refused."""
    read(original)
    refusals = []

    @settings(max_examples=examples)
    @given(st.data())
    def try_one(data):
        try:
            read(mutated(original, data))
            refusals.append(None)
        except UserError as error:
            refusals.append(str(error))

    try_one()
    assert None in refusals
    assert "" not in refusals
    return set(refusals) - {None}


def test_configs(tmp_path):
    def read(content):
        (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(content))
        config, defined = load_config([path])
        experiments = Experiments(config, defined)
        Planner(config, experiments).plan(experiments.run).model_dump_json()

    with contextlib.chdir(tmp_path), mock.patch("loaderbench.plan.planner.edited_parts", list):
        assert try_mutations(CONFIG, read, 100)


def test_coco_files(tmp_path):
    coco.write_standin(tmp_path, "val", 1, seed=0)
    path, dataset = next(tmp_path.glob("*/*.json")), CocoSettings(kind="coco", path=str(tmp_path))

    def read(content):
        path.write_text(json.dumps(content))
        listing = read_listing(dataset, locate(dataset), tmp_path)
        for entry in listing.entries:
            prepare(listing, entry)

    assert try_mutations(json.loads(path.read_text()), read, 100)


@pytest.mark.parametrize("pattern", ["records/010-webdataset-3f96*-r1.json", "ceilings/010-decode-*-r1.json"])
def test_records_and_ceilings(tmp_path, pattern):
    plan = Plan.from_folder(folder := copy_of_version1(tmp_path))
    path = next(folder.glob(pattern))
    plan.cells = [planned for planned in plan.cells if path in planned.files(plan.results)][:1]

    def read(content):
        path.write_text(json.dumps(content))
        rows = raw_tables.measurements(plan)
        raw_tables.passes(plan, rows)
        raw_tables.epochs(plan, rows)

    refusals = try_mutations(json.loads(path.read_text()), read, 50)
    assert refusals
    assert all(str(path) in refusal for refusal in refusals)
