"""Merging a user's config over the default, and refusing bad ones."""

import pytest
from support import PAPER_LIBRARIES

from loaderbench.config.cells import is_condition
from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config, read_overrides
from loaderbench.errors import UserError
from loaderbench.files import PROJECT
from loaderbench.plan.planner import Planner


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, *overrides):
        (tmp_path / "mine.yaml").write_text(text)
        config, defined = load_config([tmp_path / "mine.yaml"], read_overrides(overrides))
        return config, Experiments(config, defined)

    return load


def aliases(value, count):
    """Return YAML in which each key's value is made of the one before."""
    return "a0: &a0 {b: c}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {value.format(f'*a{n}')}\n" for n in range(count)
    )


def test_mappings_merge_and_lists_replace(load):
    config, _ = load("libraries: [hub]\ndatasets: {cifar10: {limit: 5}}")
    assert config.libraries == ["hub"]
    assert (config.datasets["cifar10"].limit, config.datasets["cifar10"].filter) == (5, ["dog", "truck"])


def test_an_experiment_or_an_entry_with_a_kind_replaces_the_default(load):
    config, _ = load("datasets: {coco: {kind: random}}\nexperiments: {fig10: {dataset: [coco]}}")
    assert (config.datasets["coco"].limit, config.datasets["coco"].filter) == (None, [])
    assert config.experiments["fig10"][0].storage == ["local"]


def test_null_removes_an_entry_or_unsets_a_key(load):
    config, experiments = load("datasets: {coco: null, cifar10: {limit: null}}")
    assert (list(config.datasets), config.datasets["cifar10"].limit) == (["random", "cifar10"], None)
    assert "fig5" not in experiments.run


def test_class_names_stay_text(load):
    config, _ = load("datasets: {random: {filter: [010, no, 1.50, 2024-01-01, null, =]}}")
    assert config.datasets["random"].filter == ["010", "no", "1.50", "2024-01-01", "null", "="]


def test_the_command_line_is_read_as_text_too(load):
    config, _ = load(
        "{}", "name=010", "datasets={coco: {filter: [007, null]}}", "datasets={coco: {limit: null}}"
    )
    assert (config.name, config.datasets["coco"].filter) == ("010", ["007", "null"])
    assert config.datasets["coco"].limit is None


def test_a_file_as_windows_saves_it_and_people_type_it(load):
    lines = ["\ufefflibraries: [PyTorch, Deep Lake, BIG]", "adapters: {big: {base: WebDataset}}", "run: fig6"]
    config, experiments = load("\r\n".join(lines))
    assert (experiments.libraries, experiments.run) == (["pytorch", "deeplake", "big"], ["fig6"])
    assert config.adapters["big"].base == "webdataset"


def test_the_command_line_wins(load):
    assert load("repetitions: 2", "repetitions=5")[0].repetitions == 5


def test_run_defaults_to_the_users_experiments_else_all(load):
    assert load("experiments: {mine: {dataset: [random]}}")[1].run == ["mine"]
    figures = [f"fig{number}" for number in range(2, 11)]
    assert load("name: mine")[1].run == [*figures, "coco_filter", "remote_filter", "appendix"]


def test_an_experiment_without_a_library_is_skipped_but_no_target(load):
    _, experiments = load("libraries: [pytorch]")
    assert "fig10" not in experiments.run
    assert experiments.notices[0].startswith("Skipping fig10")
    with pytest.raises(UserError, match="fig10 has no cells"):
        experiments.check("fig10")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repetitons: 3", "Did you mean 'repetitions'?"),
        ("libraries: [webdatset]", "Did you mean 'webdataset'?"),
        ("libraries: []", "libraries: the list is empty"),
        ("repetitions: 0", "repetitions: should be greater than or equal to 1"),
        ("device: gpu", "Choices: auto, cpu, cuda"),
        ("name: ../up", "cannot be a name"),
        ("name: a\nname: b", "'name' is given twice"),
        (
            "name: a\nrun: [\nlibraries: b: c",
            "mine.yaml cannot be read: while parsing a flow sequence in line 2",
        ),
        ("name: a\n\trun: b", "in line 2"),
        ("name: a\nrun: &a [*a]", "over 100,000 values in line 2"),
        ("datasets: &a {<<: *a}", "over 100,000 values"),
        pytest.param("run: " + "[" * 3000 + "]" * 3000, "nested too deeply", id="nested"),
        pytest.param(aliases("[{0}]", 3000), "over 100,000 values", id="nested through aliases"),
        pytest.param(aliases("[{0}, {0}, {0}, {0}]", 25), "over 100,000 values", id="aliases"),
        pytest.param(aliases("{{<<: [{0}, {0}, {0}, {0}]}}", 25), "over 100,000 values", id="merges"),
        ('datasets: {coco: {path: "a\\0b"}}', "holds a NUL"),
        ('name: "\\ud800"', "no character"),
        ('name: "\\UFFFFFFFF"', "no character"),
        ("name: a\nrun: \0", "line 2 has the character '\\x00'"),
        ("{[a]: b}", "found unhashable key in line 1"),
        (
            "datasets: {coco: {path: ~nobody_here/a}}",
            "datasets.coco: ~nobody_here/a is in the home of an unknown",
        ),
        ("datasets: {coco: {transform: '~nobody_here/a.py:f'}}", "unknown user"),
        ("storage: {local: {path: ~nobody_here}}", "storage.local: ~nobody_here is in the home"),
        ("libraries: [a]\nadapters: {a: {file: ~nobody_here/a.py}}", "unknown user"),
        ("datasets: {random: {count: 100000000}}", "at most 20,000,000 images"),
        ("storage: {local: {path: data/raw/coco/copies}}", "storage.local: it lies inside the data at"),
        (
            "datasets: {a: {kind: coco, path: 's3://b/'}}\nstorage: {s3: {kind: s3, bucket: b}}",
            "storage.s3: it lies inside the data at s3://b/",
        ),
        pytest.param(
            f"experiments: {{a: {{dataset: coco, workers: &a {list(range(1, 60))}, ranks: *a, epochs: *a}}}}",
            "experiments.a: a grid has 1,437,653 cells",
            id="cells",
        ),
        ("- name", "must hold keys and values"),
        ("run: [fig77]", "Did you mean 'fig7'?"),
        ("datasets: {coco: {limt: 3}}", "datasets.coco: unknown key 'limt'. Did you mean 'limit'?"),
        ("datasets: {mine: {kind: cifar}}", "Did you mean 'cifar10'?"),
        ("datasets: {cifar: {limit: 3}}", "`kind` is missing"),
        ("datasets: {coco: {if_missing: fail}}", "there is no data at data/raw/coco"),
        ("datasets: {coco: {split: tain}}", "Did you mean 'train'?"),
        ("datasets: {random: {filter: null}}", "datasets.random has no `filter`"),
        ("storage: {s3: {rtt_ms: -1}}", "storage.s3.rtt_ms: should be greater"),
        ("experiments: {a: {dataset: [random], storage: [mino]}}", "Did you mean 'minio'?"),
        ("experiments: {a: {dataset: [randon]}}", "Did you mean 'random'?"),
        ("experiments: {a: {dataset: [random], workers: [-1]}}", "experiments.a.workers: should be"),
        ("experiments: {a: {dataset: [random], consumer: [h10]}}", "Did you mean 'h100'?"),
        ("experiments: {a: {workers: [1]}}", "experiments.a.dataset: this key is needed"),
        ("experiments: {measure: {dataset: [random]}}", "the workflow uses that name"),
        ("storage: {a: {kind: s3, bucket: 's3://b/p'}}", "A folder goes in `prefix`"),
        ("storage: {a: {kind: s3, bucket: b, prefix: a/../b}}", "cannot be a prefix"),
        ("storage: {a: {kind: s3, bucket: b, endpoint_url: 'host:9000'}}", "is not a URL"),
        ("adapters: {a: {base: torch}}", "Did you mean 'pytorch'?"),
        ("adapters: {a: {options: {}}}", "give `base`"),
        ("libraries: [a]\nadapters: {a: {file: no.py}}", "no.py does not exist"),
        ("libraries: [a]\nadapters: {a: {base: hub, python: mine.yaml}}", "does not run as Python"),
        ("libraries: [a]\nadapters: {a: {base: squirrel, options: {shardmb: 1}}}", "mean 'shard_mb'?"),
        ("libraries: [a]\nadapters: {a: {base: squirrel, options: {shard_mb: big}}}", "not 'big'"),
    ],
)
def test_bad_input_names_its_cause(load, text, message):
    with pytest.raises(UserError) as raised:
        config, experiments = load(text)
        Planner(config, experiments).plan(experiments.run)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "entry",
    ["secret_key: hunter2", "aws_secret_access_key: hunter2", "endpoint_url: 'http://me:hunter2@host'"],
)
def test_a_secret_is_refused_and_not_repeated(load, entry):
    with pytest.raises(UserError, match="give credentials in AWS_ACCESS_KEY_ID") as raised:
        load(f"storage: {{a: {{kind: s3, bucket: b, {entry}}}}}")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_a_config_that_is_not_utf8_is_refused(tmp_path, encoding, line):
    (path := tmp_path / "mine.yaml").write_text("name: a\n# café", encoding)
    with pytest.raises(UserError, match=f"line {line} is not UTF-8. Save it as UTF-8"):
        load_config([path])


@pytest.mark.parametrize(
    ("name", "is_known"),
    [
        *((name, True) for name in ("remote", "detection", "workers=0", "filtered=true", "max_seconds=none")),
        *(
            (name, False)
            for name in ("remot", "worker=0", "workers", "filtered=True", "start=clod", "ranks=0")
        ),
    ],
)
def test_which_conditions_can_hold(name, is_known):
    assert is_condition(name) == is_known


def test_the_papers_grid_is_whole():
    cells = Experiments(*load_config([PROJECT / "config" / "paper.yaml"])).cells
    # Data sets, modes, batch sizes, worker counts and libraries.
    assert len(cells["appendix"]) == 3 * 3 * 3 * 3 * len(PAPER_LIBRARIES)
    assert {cell.library for cell in cells["fig10"]} == set(PAPER_LIBRARIES) - {"ffcv"}
