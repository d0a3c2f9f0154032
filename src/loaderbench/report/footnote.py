"""Say what a reader must know before trusting a figure."""

from collections.abc import Iterable

import pandas as pd

from loaderbench.analysis.compare.setup import reencoding_of
from loaderbench.analysis.remarks import by_remark, unchecked_by_transform
from loaderbench.analysis.tables.summary import CELL_KEYS
from loaderbench.analysis.tables.versions import OUTDATED_NOTE, effective_methods
from loaderbench.api import Library
from loaderbench.config.storage import MinioSettings, S3Settings
from loaderbench.plan.plan import Plan
from loaderbench.terminal import format_count
from loaderbench.worker.task import ACCELERATORS


def footnote(rows: pd.DataFrame, plan: Plan) -> str:
    sentences = conditions(rows, plan)
    sentences += by_remark((plan.by_library[name].label for name in rows["library"]), rows["remarks"])
    if (rows["status"] != "ok").any():
        sentences.append("× marks a cell that is not ok; measurements.csv has the reason")
    if rows["outdated"].any():
        sentences.append(OUTDATED_NOTE)
    if effective_methods(rows).nunique() > 1:
        sentences.append("Each method has separate panels, since speeds of different methods do not compare")
    return ". ".join(sentences) + "."


def conditions(rows: pd.DataFrame, plan: Plan) -> list[str]:
    sentences = [
        f"Device: {_devices(rows)}",
        f"Consumer: {_consumers(rows, plan)}",
        _repetitions(rows, plan),
    ]
    if rows["sliced"].eq(True).any():
        sentences.append("Where the CPU sets a sustained speed, a fixed decoding loop corrects it for drift")
    sentences += _shared_devices(rows) + _worker_meanings(rows, plan)
    for name in rows["storage"].unique():
        storage = plan.config.storage[name]
        if isinstance(storage, MinioSettings):
            sentences.append(f"{name}: MinIO on this machine behind an emulated link ({storage.describe()})")
        elif isinstance(storage, S3Settings):
            rtt_ms = rows.loc[rows["storage"] == name, "measured_rtt_ms"].dropna()
            distance = f" (round trip {rtt_ms.median():.1f} ms)" if len(rtt_ms) else ""
            sentences.append(f"{name}: a real bucket at {storage.endpoint_url or 'AWS'}{distance}")
    if standins := _distinct(rows.loc[rows["provenance"] == "standin", "dataset"]):
        sentences.append(
            f"Stand-in data, generated in place of the real {standins}"
            if _are_official(rows, plan)
            else f"Stand-in data, which is generated: {standins}"
        )
    sentences += dict.fromkeys(
        filter(None, (plan.config.datasets[name].describe() for name in rows["dataset"]))
    )
    for name in rows["dataset"].unique():
        if reencoding := reencoding_of(plan, name):
            sentences.append(reencoding)
        if side := plan.config.datasets[name].store_size:
            sentences.append(
                f"{name} was shrunk to a shorter side of {side} pixels, which changes what a model sees"
            )
    if unchecked := _distinct(unchecked_by_transform(rows, plan.config.datasets).dropna(), "; "):
        sentences.append(f"Not checked under your own transform: {unchecked}")
    return sentences


def _are_official(rows: pd.DataFrame, plan: Plan) -> bool:
    names = rows.loc[rows["provenance"] == "standin", "dataset"]
    return all(plan.config.datasets[name].parts for name in names)


def _distinct(values: Iterable[object], separator: str = ", ") -> str:
    return separator.join(dict.fromkeys(map(str, values)))


def _devices(rows: pd.DataFrame) -> str:
    ran = rows.dropna(subset="cpu").sort_values("gpu").drop_duplicates("machine")
    names = (
        f"{'CPU' if pd.isna(row.gpu) else f'CUDA, {row.gpu}'} ({row.cores} cores of {row.cpu})"
        for row in ran.itertuples()
    )
    return _distinct(names, "; ") or "none, since no cell ran"


def _consumers(rows: pd.DataFrame, plan: Plan) -> str:
    def describe(dataset: str, consumer: str) -> str:
        if consumer == "model":
            return f"model (real {plan.config.datasets[dataset].workload.model} training step)"
        if consumer in ("none", "auto"):
            return consumer
        name = f"{consumer}, an" if consumer in ACCELERATORS else "an"
        return f"{name} emulated accelerator (sleeps {ACCELERATORS.get(consumer, consumer)} ms a sample)"

    return _distinct(map(describe, rows["dataset"], rows["consumer"]), "; ")


def _repetitions(rows: pd.DataFrame, plan: Plan) -> str:
    """Say how often the cells were measured, which can be more or less often than the config asks."""
    cells = rows[rows["status"] == "ok"].groupby(CELL_KEYS, dropna=False)
    counts = cells.size().tolist() or [plan.config.repetitions]
    most = format_count(max(counts), "repetition")
    return most if min(counts) == max(counts) else f"{min(counts)} to {most}"


def _shared_devices(rows: pd.DataFrame) -> list[str]:
    shared = rows[(rows["ranks"] > 1) & (rows["gpus"] < rows["ranks"]).fillna(False)]
    if shared.empty:
        return []
    gpus = int(shared["gpus"].max())
    device = {0: "the CPU", 1: "1 GPU"}.get(gpus, f"{gpus} GPUs")
    return [f"Ranks share {device}, a proxy for a GPU each"]


def _worker_meanings(rows: pd.DataFrame, plan: Plan) -> list[str]:
    """Quote what workers are in each library that describes them otherwise than the base class does."""
    labels: dict[str, list[str]] = {}
    for adapter in (plan.by_library[library] for library in rows["library"].unique()):
        labels.setdefault(adapter.declared.workers_mean, []).append(adapter.label)
    return [
        f"In {_distinct(libraries, ' and ')}, workers are {meaning}"
        for meaning, libraries in labels.items()
        if meaning not in ("", Library.workers_mean)
    ]
