"""Turn a question about videos into advice, on the screen and on disk."""

import logging
import math
import time
from dataclasses import replace
from statistics import fmean
from typing import Any

from loaderbench.advise.advice_text import (
    AdviceText,
    code_lines,
    describe_speed,
    offer_line,
    remarks_on,
    results_line,
    rival_lines,
    save_advice,
    uploads_line,
)
from loaderbench.advise.choice import AFTER_A_FIX, Candidate, faults_in
from loaderbench.advise.export import Export, export_command, write_export
from loaderbench.advise.file_lists import SHORTEST_OPENING_S
from loaderbench.advise.question import DATASET, Question
from loaderbench.advise.rounds import Rounds
from loaderbench.advise.script_run import ScriptRun, try_script
from loaderbench.analysis.tables.summary import format_speed
from loaderbench.config.cells import describe_setting
from loaderbench.errors import UserError
from loaderbench.hints import naming_options
from loaderbench.libraries import BASELINE
from loaderbench.logs import printable
from loaderbench.plan.plan import Plan
from loaderbench.records import UNFINISHED
from loaderbench.terminal import format_bytes, format_count
from loaderbench.workloads.video.advice.search import Search
from loaderbench.workloads.video.stored import StoredVideos

logger = logging.getLogger(__name__)

OUTCOMES = {"invalid": "wrong", "timeout": "hung"}


@naming_options()
def advise(question: Question, started: float) -> str:
    if question.libraries != [BASELINE] and question.names_libraries:
        raise UserError("--libraries: on videos, decoders are compared under the DataLoader. Leave it out.")
    rounds = Rounds(question)
    search = Search(rounds, started)
    videos, clips = search.sizing.samples, format_count(search.sizing.clips, "clip")
    logger.info(f"The sample has {videos:,} of your {question.image_count:,} videos, and {clips} of each.")
    choice = search.run()
    plan, results = rounds.plan(), rounds.results
    sample = StoredVideos(plan.samples_folder(DATASET))
    encodings = sorted({video.encoding for video in sample.videos})
    deadline = time.monotonic() + max(SHORTEST_OPENING_S, search.left_s())
    export = write_export(
        question, choice.setup, results.folder, deadline=deadline, keeps_lists=results.advice[0].exists()
    )
    script_run = _try(export, plan, search)
    candidates, faults, offers = search.candidates(), _faults(search), _offers(question, plan, search, choice)
    settings = ", ".join(describe_setting(axis, question.grid[axis]) for axis in ("batch_size", "ranks"))
    workers = describe_setting("workers", choice.workers)
    checked = (
        f"against decoding {len(sample.videos):,} of your videos from the start: {'; '.join(encodings)}."
    )
    remarks = _remarks(question, search, choice, faults) + export.unchecked_lines(encodings)
    shown = AdviceText(
        ladder=_table(candidates, search.choosable(), faults),
        lines={
            "Choice": f"{choice.setup.decoder}, {workers}, {settings}: {describe_speed(choice, 'clips')}",
            **rival_lines(choice, search.choosable(), lambda setup: setup.decoder),
            "Checked": checked,
            **_accelerator_lines(choice),
            **_offer_lines(offers, search, choice),
            **code_lines(export, script_run, "clips"),
            "Results": results_line(results),
        },
        own_code="",
        remarks=remarks + uploads_line(question, rounds.config_of("decoders")),
    )
    advice = {
        **choice.setup._asdict(),
        **{axis: question.grid[axis] for axis in ("batch_size", "ranks")},
        "samples_per_s": choice.speed.median,
        "left_out": faults,
        "encodings": encodings,
        "ladder": [one.setup._asdict() | one.speed_columns for one in candidates],
        "offers": offers,
    }
    return save_advice(rounds, advice, export, script_run, shown)


def _try(export: Export, plan: Plan, search: Search) -> ScriptRun:
    """Run the script on as many clips as were timed."""
    logger.info(f"\nTrying {export.path}")
    question = export.script.question
    settings = question.found.settings.model_copy(update={"clips": search.sizing.clips})
    script = replace(
        export.script, question=replace(question, found=replace(question.found, settings=settings))
    )
    return try_script(replace(export, script=script), plan, search.sizing.samples)


def _faults(search: Search) -> list[dict[str, str]]:
    rows = search.faults().drop_duplicates("decoder")
    return [{key: row[key] for key in ("decoder", "status", "reason")} for row in rows.to_dict("records")]


def _table(
    candidates: list[Candidate], checked: list[Candidate], faults: list[dict[str, str]]
) -> list[dict[str, str]]:
    workers = str(candidates[0].workers)
    words = {True: "right", False: "right, but checked less"}
    rows = [
        (one.setup.decoder, workers, format_speed(one.speed.median), words[one in checked])
        for one in candidates
    ]
    rows += [(one["decoder"], workers, "", OUTCOMES.get(one["status"], one["status"])) for one in faults]
    return [dict(zip(("Decoder", "Workers", "clips/s", "Frames"), row, strict=True)) for row in rows]


def _accelerator_lines(choice: Candidate) -> dict[str, str]:
    if choice.consumer == "none":
        return {}
    return {"Accelerator": f"it waited {1 - choice.busy_share:.0%} of the time, each epoch's start included."}


def _offers(question: Question, plan: Plan, search: Search, choice: Candidate) -> list[dict[str, Any]]:
    """Return an entry for each kind of copy that was measured, with its disk for all videos and its loss."""
    offers, sizing = [], search.sizing
    for dataset in sizing.offers_s:
        for copied in search.candidates(dataset):
            own, copies = (StoredVideos(plan.samples_folder(name)).videos for name in (DATASET, dataset))
            error = max(fmean(video.squared_error for video in copies), 1e-3)
            entry = {
                "name": sizing.name_of(copied.setup, dataset),
                **sizing.changes_of(dataset),
                **copied.speed_columns,
                **copied.speed.over(choice.speed).as_columns(),
                "stored_bytes": round(question.image_count * fmean(video.size for video in copies)),
                "share_of_bytes": sum(video.size for video in copies) / sum(video.size for video in own),
                "psnr_db": 10 * math.log10(255**2 / error),
                "command": export_command(question, sizing.changes_of(dataset)),
            }
            offers.append(entry)
    return offers


def _offer_lines(offers: list[dict[str, Any]], search: Search, choice: Candidate) -> dict[str, str]:
    said = ["re-encoding changes what the model sees, so none is chosen. Check its accuracy if you take one."]
    for offer in offers:
        disk = (
            f"{format_bytes(offer['stored_bytes'])} of disk, {offer['share_of_bytes']:.2f} times your files"
        )
        said.append(offer_line(offer, "clips"))
        said.append(f"  for about {disk}, and a PSNR of {offer['psnr_db']:.1f} dB at the clips' size")
        said.append(f"  {offer['command']}" if offer["verdict"] == "faster" else "  which is no sure gain")
    for dataset in () if choice.keeps_accelerator_busy else search.sizing.offers_s:
        rows = search.rows[search.rows["dataset"] == dataset]
        name = search.sizing.name_of(choice.setup, dataset)
        if rows.empty:
            said.append(f"{name}: there was no time to measure them. Raise --minutes.")
        said += [f"{name}: {row.status}: {row.reason}" for row in faults_in(rows).itertuples()]
    return {"Offers": "\n".join(said)} if said[1:] else {}


def _remarks(
    question: Question, search: Search, choice: Candidate, faults: list[dict[str, str]]
) -> list[str]:
    lines = ["Left out: {decoder} is {status}: {reason}".format(**fault) for fault in faults]
    if any(fault["status"] in UNFINISHED for fault in faults):
        lines.append(AFTER_A_FIX)
    return [*map(printable, lines), *remarks_on(choice, question, search.rows)]
