"""The JSON schema accepts and refuses config files as a run does."""

import jsonschema
import pytest
import yaml

from loaderbench.config.loading import load_config
from loaderbench.errors import UserError
from loaderbench.files import PROJECT
from loaderbench.plan.reference import SCHEMA_FILE, schema_text

SCHEMA = yaml.safe_load(SCHEMA_FILE.read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def test_the_schema_is_current_and_valid():
    assert SCHEMA_FILE.read_text() == schema_text(), "run: python -m loaderbench.plan.reference"
    VALIDATOR.check_schema(SCHEMA)


@pytest.mark.parametrize("file", sorted((PROJECT / "config").glob("*.yaml")), ids=lambda file: file.name)
def test_a_shipped_config_names_the_schema_and_fits_it(file):
    assert (file.parent / file.read_text().split("$schema=")[1].split()[0]).resolve() == SCHEMA_FILE
    VALIDATOR.validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("libraries: pytorch", True),
        ("datasets: {coco: null, cifar10: {limit: null}, random: {filter: [7, dog]}}", True),
        ("experiments: {mine: [{dataset: random, workers: [0, 2], consumer: 0.5, max_seconds: 3}]}", True),
        ("storage: {s3: {kind: s3, bucket: mine}, minio: {rtt_ms: 5}}", True),
        ("adapters: {mine: {base: webdataset, options: {shard_mb: 256}}}", True),
        ("repetition: 3", False),
        ("repetitions: 0", False),
        ("device: gpu", False),
        ("datasets: {coco: {limt: 5}}", False),
        ("datasets: {mine: {kind: kitti, path: mine}}", False),
        ("experiments: {mine: {dataset: random, workers: [-1]}}", False),
    ],
)
def test_the_schema_agrees_with_a_run(tmp_path, text, is_valid):
    assert VALIDATOR.is_valid(yaml.safe_load(text)) == is_valid
    (file := tmp_path / "mine.yaml").write_text(text)
    if is_valid:
        load_config([file])
    else:
        with pytest.raises(UserError):
            load_config([file])
