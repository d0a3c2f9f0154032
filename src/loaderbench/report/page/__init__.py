"""Write report.html, one file that opens offline, from the tables and figures beside it."""

import base64
import hashlib
import io
import shlex
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from PIL import Image

from loaderbench.analysis.claims.wording import is_of_the_paper
from loaderbench.analysis.compare.setup import describe_setup, reencoding_of
from loaderbench.analysis.run_warnings import run_warnings
from loaderbench.analysis.statistics.estimates import EQUIVALENCE_MARGIN, SMALLEST_DIFFERENCE
from loaderbench.analysis.tables import guarantees
from loaderbench.analysis.tables.csv_files import read_csv
from loaderbench.analysis.tables.folder import read_measurements
from loaderbench.analysis.tables.rivals import has_rival_decoder, is_raced, rival_names
from loaderbench.analysis.tables.summary import summary
from loaderbench.analysis.tables.versions import VERSIONS, effective_methods, main_method
from loaderbench.config.cells import AXES, describe_cell, is_emulated_consumer
from loaderbench.config.figures import APPENDIX, COSTS, FIGURE_TITLES, OTHER_TITLES, PAPER_FIGURES, Figure
from loaderbench.files import write_text
from loaderbench.plan.plan import Plan
from loaderbench.plan.repeating import repeating_config
from loaderbench.report.footnote import conditions
from loaderbench.report.page.advice import read_advice
from loaderbench.report.page.chart import Chart, bar_of, sorted_chart
from loaderbench.report.page.claims import answer, topics, worded
from loaderbench.report.page.decoders import decoder_chart, decoder_findings, judged_decoders
from loaderbench.report.page.findings import Findings, findings
from loaderbench.report.page.guarantee_view import view_of
from loaderbench.report.page.leaderboard import leaderboard
from loaderbench.report.page.sentences import Takeaway
from loaderbench.report.page.terms import Glossary
from loaderbench.report.style import Style

HERE = Path(__file__).parent


def write_report(plan: Plan, figures: list[str]) -> None:
    results, style = plan.results, Style(plan)
    config = repeating_config(plan)
    everything = read_measurements(results.folder / "measurements.csv")
    rows = everything[is_raced(everything)]
    outcomes = guarantees.read_table(results.folder)
    view = view_of(outcomes, style) if len(outcomes) else None
    cells = summary(everything, plan.config.speed)
    outdated, cell_count = int(cells["outdated"].sum()), len(cells)
    methods, main = sorted(set(effective_methods(cells))), main_method(cells)
    cells = cells[is_raced(cells)]
    claims = read_csv(results.folder / "claims.csv")
    pictures = [_picture(plan, name) for name in figures]
    script = (HERE / "page.js").read_text("utf-8")
    days = everything["started_at"].dropna().astype(str).str[:10]
    wanted = {key for planned in plan.cells_in(*plan.requested) for key in planned.records}
    advice = read_advice(results.advice[0])
    of_decoders, judged = judged_decoders(cells), worded(claims)
    found = decoder_findings(cells[of_decoders], style) if of_decoders.any() else []
    is_about_decoders = bool(found) and has_rival_decoder(cells).all()
    of_speeds = Findings([])
    if len(rows) and not is_about_decoders:
        of_speeds = findings(rows[~judged_decoders(rows)], cells[~of_decoders], style)
    found += of_speeds.takeaways
    has_paper_figures = any(one["experiment"] in PAPER_FIGURES for one in pictures)
    is_paper = not advice and is_of_the_paper(claims) and has_paper_figures
    beside_claims = topics(judged, [one for one in pictures if not one["is_appendix"]] if is_paper else [])
    others = [one for one in pictures if all(one is not topic.picture for topic in beside_claims)]
    in_lead = everything
    if shown := advice.get("shown"):
        lead, chart = Takeaway(f"Use {shown['lines']['Choice']}"), _ladder_chart(advice, style)
    elif rows.empty:
        lead, chart = view.lead if view else Takeaway("No loader could be tried."), None
    else:
        lead = answer(claims, has_gpu=bool(rows["device"].eq("cuda").any())) if is_paper else found.pop(0)
        chart = decoder_chart(cells[of_decoders], style) if of_decoders.any() else None
        chart = chart or of_speeds.chart
        if (subject := of_speeds.subject) and not (is_paper or of_decoders.any()):
            in_lead = _rows_like(subject, rows)
    first_figure = others.pop(0) if is_about_decoders and others and not advice else None
    command = ["loaderbench", "run", "--configfile", results.config.name]

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        name=plan.config.name,
        advice=shown,
        lead=lead,
        chart=chart,
        is_paper=is_paper,
        is_about_decoders=is_about_decoders,
        days=" to ".join(dict.fromkeys([days.min(), days.max()])) if len(days) else "",
        speed=plan.config.speed,
        substitutes=_substitutes(plan, everything, style),
        lead_substitutes=[kind for kind, _ in _substitutes(plan, in_lead, style)],
        missing=len(wanted - set(everything["record"])),
        outdated=outdated,
        methods=methods,
        main_method=main,
        cell_count=cell_count,
        guarantees=view,
        gpu_tokens_per_s=guarantees.GPU_TOKENS_PER_S,
        findings=found,
        first_figure=first_figure,
        shows_claims=len(rows) and not advice and not is_paper and not is_about_decoders,
        run_warnings=[text[0].upper() + text[1:] for text in run_warnings(rows, plan.config.datasets)],
        board=leaderboard(rows, cells, style) if len(rows) else None,
        margin_percent=round(100 * EQUIVALENCE_MARGIN),
        smallest_percent=round(100 * SMALLEST_DIFFERENCE),
        figures=[picture for picture in others if not picture["is_appendix"]],
        appendix=[picture for picture in others if picture["is_appendix"]],
        claims=judged,
        topics=beside_claims,
        explain=Glossary(),
        faults=_faults(everything, style),
        facts=describe_setup(plan, everything),
        conditions=conditions(everything, plan),
        config=config,
        config_name=results.config.name,
        command=shlex.join([*command, "--config", f"name={plan.config.name[:54]}-again"]),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(results.config, config, errors="backslashreplace")
    write_text(results.report, page, errors="backslashreplace")


def _rows_like(cell: dict[str, Any], rows: pd.DataFrame) -> pd.DataFrame:
    axes = ["dataset", "storage", "consumer"]
    return rows[(rows[axes] == [cell[axis] for axis in axes]).all(axis=1)]


def _ladder_chart(advice: dict[str, Any], style: Style) -> Chart | None:
    steps = zip(advice["shown"]["ladder"], advice.get("ladder", ()), strict=False)
    heading = next(iter(advice["shown"]["ladder"][0])) if advice.get("ladder") else ""  # such as "Step"
    bars = [bar_of(row[heading], style.colour(step["library"]), step, "samples_per_s") for row, step in steps]
    caption = f"{style.unit.capitalize()}/s of each {heading.lower()}, with 95% intervals"
    return sorted_chart(caption, bars, f"{style.unit}/s") if bars else None


def _substitutes(plan: Plan, rows: pd.DataFrame, style: Style) -> list[tuple[str, str]]:
    """List what took the place of real data or hardware, each with a title and a description."""
    standins = rows.loc[rows["provenance"] == "standin", "dataset"].unique()
    storages = {name: plan.config.storage[name] for name in rows["storage"].unique()}
    links = {name: storage.describe() for name, storage in storages.items() if storage.kind == "minio"}
    accelerators = filter(is_emulated_consumer, rows["consumer"].unique())
    reencodings = [reencoding_of(plan, name) for name in rows["dataset"].unique()]
    datasets = {name: plan.config.datasets[name] for name in rows["dataset"]}
    untokenised = [name for name, settings in datasets.items() if getattr(settings, "tokenizer", "") is None]
    kinds = {
        "Stand-in data": [
            f"generated images took the place of the real {name}"
            if datasets[name].parts
            else f"{name} is generated"
            for name in standins
        ],
        "Stand-in tokenizer": [f"one was trained on {', '.join(untokenised)}"] * bool(untokenised),
        "Re-encoded data": [sentence for sentence in reencodings if sentence],
        "Emulated network": [f"{name} is a local MinIO ({link})" for name, link in links.items()],
        "Emulated accelerator": [f"the {style.name('consumer', name)} only sleeps" for name in accelerators],
    }
    return [(kind, "; ".join(parts)) for kind, parts in kinds.items() if parts]


def _picture(plan: Plan, name: str) -> dict[str, Any]:
    experiment = plan.figures[name].experiment
    with Image.open(plan.results.figure(name, "png")) as drawn:
        # A chart has few colours, and a palette takes a third of the bytes.
        picture = drawn.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    encoded = io.BytesIO()
    picture.save(encoded, "png")
    return {
        "name": name,
        "experiment": experiment,
        "subject": _subject(plan.figures[name]),
        "is_appendix": experiment == APPENDIX,
        "width": picture.width // 2,
        "height": picture.height // 2,
        "base64": base64.b64encode(encoded.getvalue()).decode(),
    }


def _subject(figure: Figure) -> str:
    if title := (FIGURE_TITLES | OTHER_TITLES).get(figure.experiment):
        return title
    if figure.against:
        mode = describe_cell({axis: value for axis, value in figure.only.items() if axis != "dataset"})
        words = f"Speed by {figure.against.replace('_', ' ')} on {figure.only['dataset']}"
        return f"{words}, {mode}" if mode else words
    shows = "Speed against CPU cost" if figure.name == f"{figure.experiment}{COSTS}" else "Results"
    return f"{'Time to resume' if figure.only else shows} in the experiment “{figure.experiment}”"


def _faults(rows: pd.DataFrame, style: Style) -> list[dict[str, Any]]:
    """Group the cells that have a repetition that is not `ok` by cause, with real faults first."""
    rivals = rival_names(rows[rows["status"] != "unsupported"]).reindex(rows.index).fillna(rows["library"])
    faulty = rows.assign(rival=rivals)[rows["status"] != "ok"].drop_duplicates([*AXES, *VERSIONS, "status"])
    faults = []
    for (library, rival, status, reason), group in faulty.groupby(
        ["library", "rival", "status", "reason"], sort=False
    ):
        members = group.drop(columns="library").to_dict("records")
        cells = [describe_cell(cell) + (" (outdated)" if cell["outdated"] else "") for cell in members]
        name = style.rival(library, rival)
        faults.append({"library": name, "status": status, "reason": reason, "cells": cells})
    return sorted(faults, key=lambda fault: fault["status"] == "unsupported")
