"""Describe how a run was set up, as named facts that can be shown or compared."""

from collections.abc import Iterable

import pandas as pd

from loaderbench.config.storage import MinioSettings, S3Settings
from loaderbench.plan.plan import Plan

WHAT_TUNING_DOES = (
    "Workers persist across epochs where the library allows it, and each keeps 16 S3 requests in flight. "
    "Batches are bytes in reused memory, normalised on the training device"
)


def describe_setup(plan: Plan, rows: pd.DataFrame) -> dict[str, str]:
    facts = {
        "Machine": _distinct(rows["machine"]),
        "System": _distinct(rows["system"]),
        "Device": _distinct(rows["device"]),
        "loaderbench": f"{plan.release}, measuring code {plan.measuring_code}",
        "Method": _distinct(rows.loc[rows["status"] != "unsupported", "method"]),
        "Packages": _distinct(rows["packages"]),
        "Repetitions": str(plan.config.repetitions),
    }
    if rows["tuning"].eq("tuned").any():
        facts["Tuned cells"] = WHAT_TUNING_DOES
    for name, group in rows.groupby("dataset", sort=False):
        dataset = plan.config.datasets[name]
        settings = dataset.model_dump(include={"size", "filter", "split", "store_size"}, exclude_none=True)
        settings |= (
            {"transform": dataset.transform or dataset.usual_transform} if dataset.workload.is_raced else {}
        )
        settings |= dataset.model_dump(include={"packing", "length", "tokenizer", "seed"})
        settings["store_format"] = plan.sources[name].store_format or None
        counts = _distinct(f"{count:,} samples" for count in group["dataset_samples"].dropna())
        provenance = _distinct(group["provenance"])
        facts[f"Data set {name}"] = _joined(dataset.kind, provenance, counts, _key_values(settings))
    for name, group in rows.groupby("storage", sort=False):
        storage = plan.config.storage[name]
        if isinstance(storage, MinioSettings):
            place = f"MinIO behind an emulated link, {storage.describe()}"
        elif isinstance(storage, S3Settings):
            place = f"a bucket at {storage.endpoint_url or 'AWS'}"
        else:
            place = _joined("a disk", _distinct(group["file_system"]), storage.path or "")
        facts[f"Storage {name}"] = place
    for name, group in rows.groupby("library", sort=False):
        adapter = plan.by_library[name]
        source = _distinct(group["version"]), *adapter.environment.requirements
        options = _options(plan, name, set(group["tuning"]))
        identity = f"adapter {adapter.key}, measured in version {_distinct(group['adapter_version'])}"
        facts[f"Library {name}"] = _joined(*source, options, identity)
    return facts


def _options(plan: Plan, library: str, tunings: set[str]) -> str:
    """An adapter's options are those of its stock cells. Tuned ones keep the user's, and override others."""
    own = plan.config.adapters[library].options if library in plan.config.adapters else {}
    stock = _key_values(plan.by_library[library].declared.options if "stock" in tunings else own)
    return f"when stock: {stock}" if stock and tunings == {"stock", "tuned"} else stock


def reencoding_of(plan: Plan, dataset: str) -> str:
    """Say in a sentence that a data set's images were re-encoded, or may have been. It is empty otherwise."""
    store_format = plan.sources[dataset].store_format
    if not store_format:
        return ""
    if store_format == "unknown":
        return f"{dataset} was ingested by an earlier release, which re-encoded any but plain RGB JPEGs"
    return f"{dataset} was measured on re-encoded JPEGs, which changes what a model sees"


def _distinct(values: Iterable[object]) -> str:
    return "; ".join(sorted({str(value) for value in values if pd.notna(value) and value}))


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _key_values(settings: dict[str, object]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items() if value not in (None, []))
