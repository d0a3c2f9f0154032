"""Describe how a run was set up, as named facts that can be shown or compared."""

from collections.abc import Iterable

import pandas as pd

from loaderbench.config.storage import MinioSettings, S3Settings
from loaderbench.plan.plan import Plan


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
        options = _key_values(adapter.declared.options)
        identity = f"adapter {adapter.key}, measured in version {_distinct(group['adapter_version'])}"
        facts[f"Library {name}"] = _joined(*source, options, identity)
    return facts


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
