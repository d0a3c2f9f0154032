"""These tests cover what needs no environment in `advise`: its rule, its questions and its rounds."""

import logging
import re
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from support import write_image_folder
from tables import made_up

from loaderbench import cli
from loaderbench.advise import rounds
from loaderbench.advise.choice import best_baseline, candidates_of, choose, contenders
from loaderbench.advise.question import ask
from loaderbench.errors import UserError
from loaderbench.hints import naming_options
from loaderbench.workloads.images.advice import caveats
from loaderbench.workloads.images.advice.ladder import ladder
from loaderbench.workloads.images.advice.search import SearchResult, worker_counts

DECODERS = ["pillow", "draft", "simplejpeg", "opencv"]
QUESTION = SimpleNamespace(
    cores_per_rank=2,
    storage=SimpleNamespace(kind="local"),
    found=SimpleNamespace(settings=SimpleNamespace(function=None)),
)


def cell(library, speed, cpu=1.0, **more):
    usual = {
        "consumer": "none",
        "first_wait_share": 0.01,
        "samples": 64_000,
        "wait_share": 1,
        "peak_pss_bytes": 500,
        "shuffle_score": 1,
    }
    return usual | {"library": library, "samples_per_s": speed, "cpu_s_per_1k": cpu, **more}


def h100_cell(library, speed, cpu, utilisation):
    return cell(library, speed, cpu, consumer="h100", wait_share=1 - utilisation)


@pytest.mark.parametrize(
    ("cells", "choice"),
    [
        ([cell("pytorch", 500), cell("ffcv", 1000), cell("hub", 890, cpu=0.1)], "ffcv"),
        ([cell("pytorch", 500), cell("ffcv", 1000), cell("hub", 910, cpu=0.5)], "hub"),
        ([cell("pytorch", 500), cell("ffcv", 1000), cell("hub", 950, 1.02, peak_pss_bytes=99)], "hub"),
        ([cell("pytorch", 970, cpu=2), cell("ffcv", 1000)], "pytorch"),
        ([cell("pytorch", 920, cpu=2), cell("ffcv", 1000)], "ffcv"),
        ([cell("pytorch", 500), cell("ffcv", 999), cell("ffcv", 9, workers=2, status="invalid")], "pytorch"),
        ([cell("pytorch", 500), cell("ffcv", 9999, status="failed")], "pytorch"),
        (
            [
                h100_cell("pytorch", 700, 0.1, 0.7),
                h100_cell("ffcv", 990, 2, 0.99),
                h100_cell("hub", 850, 1, 0.91),
            ],
            "hub",
        ),
        ([h100_cell("pytorch", 300, 0.1, 0.3), h100_cell("ffcv", 600, 2, 0.6)], "ffcv"),
    ],
    ids=[
        "fastest",
        "cpu",
        "memory",
        "no gain",
        "a gain",
        "invalid",
        "failed",
        "utilisation",
        "none feeds it",
    ],
)
def test_the_rule(cells, choice):
    assert choose(candidates_of(made_up(*cells))).library == choice


def steps(*speeds, make=cell):
    """Return the DataLoader's cells at these speeds, from the stock one with torchvision up."""
    ways = [("stock", "torchvision"), ("stock", "pillow"), *(("tuned", name) for name in DECODERS)]
    return [
        make("pytorch", speed) | {"tuning": tuning, "decoder": decoder, "workers": 2}
        for speed, (tuning, decoder) in zip(speeds, ways, strict=False)
    ]


def fed_by(library, speed):
    return h100_cell(library, speed, 1000 / speed, speed / 1786)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (steps(100, 130, 150, 260, 265, 200), "torchvision pillow pillow draft"),
        (steps(100, 130, 150, 150, 151, 300), "torchvision pillow pillow opencv"),
        ([*steps(100, 130, 150, 260), cell("dali", 400, workers=2)], "torchvision pillow pillow draft dali"),
        ([*steps(100, 130, 150, 151), cell("dali", 400, workers=2)], "torchvision pillow pillow dali"),
        ([*steps(900, 1200, 1650, 1780, make=fed_by), fed_by("dali", 1785)], "torchvision pillow pillow"),
        (steps(1700, 1780, 1785, make=fed_by), "torchvision"),
    ],
    ids=["no package for nothing", "a package", "a library", "no idle step", "fed", "fed as it is"],
)
def test_the_ladder_ends_at_the_cheapest_step_that_will_do(cells, expected):
    candidates = candidates_of(made_up(*cells))
    rungs = ladder(QUESTION, candidates, choose(candidates))
    setups = [rung.candidate.setup for rung in rungs]
    assert " ".join(one.decoder if one.library == "pytorch" else one.library for one in setups) == expected
    top = rungs[-1].candidate.speed.median / cells[0]["samples_per_s"]
    assert (rungs[0].gain, rungs[-1].gain.value if rungs[1:] else 1) == (None, pytest.approx(top))


def test_a_candidate_is_dropped_as_soon_as_it_is_slower():
    rows = made_up(cell("ffcv", 1000), cell("dali", 930), cell("spdl", 700), noise=[1]).assign(deviation=0.04)
    assert [candidate.library for candidate in contenders(candidates_of(rows))] == ["dali", "ffcv"]


def test_a_decoder_with_a_fault_does_not_rule_out_the_dataloader():
    *sound, broken = steps(100, 130, 150, 900)
    assert choose(candidates_of(made_up(*sound, broken | {"status": "invalid"}))).setup[2:] == (
        "tuned",
        "pillow",
    )


@pytest.mark.parametrize(
    ("name", "status", "is_left_out"),
    [
        ("finals", "invalid", True),
        ("finals", "failed", True),
        ("from_memory", "invalid", True),
        ("workers", "timeout", False),
    ],
)
def test_a_library_with_a_fault_in_any_round_is_named_and_never_chosen(name, status, is_left_out):
    screened = made_up(
        cell("pytorch", 500, experiments="libraries"), cell("ffcv", 900, experiments="libraries")
    )
    later = screened[-1:].assign(workers=1, status=status, reason="why", experiments=name)
    choice = choose(finalists := candidates_of(screened, later))
    outcome = SearchResult(pd.concat([screened, later]), finalists, choice)
    named = caveats.left_out(SimpleNamespace(libraries=["pytorch", "ffcv", "dali"]), outcome)
    assert choice.library == ("pytorch" if is_left_out else "ffcv")
    assert [(entry["library"], entry["status"], entry["round"]) for entry in named] == [
        *[("ffcv", status, name)] * is_left_out,
        ("dali", "unmeasured", "libraries"),
    ]


def test_worker_counts_go_up_to_a_ranks_share_of_the_cores():
    assert (worker_counts("pytorch", 12), worker_counts("ffcv", 2)) == ([12, 6, 3, 1, 0], [2, 1])


@pytest.mark.parametrize(
    ("speeds", "utilisation", "workers"),
    [((255, 250), None, 2), ((300, 250), None, 0), ((250, 251), 0.95, 0)],
)
def test_the_baseline_is_the_dataloader_at_its_best(speeds, utilisation, workers):
    baselines = [
        (h100_cell("pytorch", speed, 4 + count, utilisation) if utilisation else cell("pytorch", speed))
        | {"workers": count}
        for count, speed in zip((0, 2), speeds, strict=True)
    ]
    assert best_baseline(candidates_of(made_up(*baselines))).workers == workers


@pytest.fixture
def pets(tmp_path, monkeypatch):
    """Change to a working folder that holds only a few images in `pets`."""
    monkeypatch.chdir(tmp_path)
    return write_image_folder(tmp_path / "pets", 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["pets", "--libraries", "webdatset"], "Did you mean 'webdataset'?"),
        (["pets", "--consumer", "h10"], "Did you mean 'h100'?"),
        (["pets", "--storage", "pets/cat"], "inside the data"),
        (["pets", "--minutes", "0"], "must be above 0"),
        ([".", "--split", "pets"], "inside the data"),
    ],
)
def test_a_bad_question_writes_nothing(pets, arguments, message):
    parsed = cli.build_parser().parse_args(["advise", *arguments])
    with pytest.raises(UserError, match=re.escape(message)):
        parsed.handler(parsed)
    assert list(pets.parent.iterdir()) == [pets]


def test_a_name_that_the_terminal_cannot_show_is_escaped(folder, pets):
    (pets / "dog").rename(pets / "犬")
    folder.variables["PYTHONIOENCODING"] = "ascii"
    assert "\\u72ac" in folder.run("pets", verb="inspect")


def small_question(storage="local"):
    options = {"libraries": ["pytorch"], "storage": storage, "consumer": "none", "batch_size": 2, "ranks": 1}
    return ask({"path": "pets"}, name="advice", minutes=1, **options)


def test_the_advices_s3_has_a_service_time_and_the_configs_keeps_the_papers_link(pets):
    question = small_question("s3")
    papers = question.config.storage["s3"]
    assert papers.model_dump(exclude_defaults=True) == {"kind": "minio", "rtt_ms": 17.3, "jitter_ms": 1.3}
    assert question.storage == papers.model_copy(update={"first_byte_ms": 30})
    assert question.config.experiments["advice"][0].storage != ["s3"]  # or `compare` would pair the two


@pytest.fixture
def run_round(pets, monkeypatch, caplog):
    """Return a function that runs a round whose workflow only runs the given statements."""
    monkeypatch.setattr(logging.getLogger("loaderbench"), "propagate", True)
    caplog.set_level(logging.INFO, "loaderbench")
    monkeypatch.setattr(rounds, "build_environments", lambda *_: 0)
    advice = rounds.Rounds(small_question())
    advice.results.events.parent.mkdir()

    def run(*statements, status=0):
        script = [
            "import logging, pathlib; from loaderbench import hints, logs",
            f"logs.log_to_console(); logs.log_events_to(pathlib.Path({str(advice.results.events)!r}))",
            "logger = logging.getLogger('loaderbench'); logger.info('This is in the log, and no event')",
            *statements,
            f"raise SystemExit({status})",
        ]
        monkeypatch.setattr(
            "loaderbench.jobs.rounds.workflow_command", lambda _: [sys.executable, "-c", "\n".join(script)]
        )
        caplog.clear()
        advice.measure("libraries", [{"workers": 0}], deadline=float("inf"))
        of_progress = ("loaderbench.jobs.rounds", "loaderbench.advise.progress")
        return [record.message for record in caplog.records if record.name in of_progress]

    return run


def test_a_round_shows_its_new_progress_events_and_nothing_from_its_log(run_round):
    assert run_round("logger.info('Uploading', extra=logs.PROGRESS)") == ["Uploading"]
    assert run_round("logger.info('[1 done, 0 left]', extra=logs.ROUTINE | logs.JOB_ENDED)") == []


def test_a_rounds_progress_has_the_advices_options_in_its_hints(run_round):
    with naming_options():
        assert run_round("logger.info(hints.setting('batch_size'), extra=logs.PROGRESS)") == ["--batch-size"]


def test_a_failed_round_names_its_error_and_its_log(run_round):
    log = "\nThe round's log is results/advice/logs/rounds/libraries.log."
    with pytest.raises(UserError, match=f"^the disk is full.{log}$"):
        run_round("logger.error('the disk is full.')", status=1)
    with pytest.raises(UserError, match=f"^the workflow failed.{log}$"):
        run_round(status=1)


def test_a_round_refreshes_outdated_cells_and_the_question_keeps_its_digest(run_round, pets):
    run_round()
    folder = pets.parent / "results" / "advice" / "rounds"
    assert yaml.safe_load((folder / "libraries.yaml").read_text())["refresh"] is True
    assert list(small_question().shared) == ["name", "libraries", "ceilings", "datasets"]
