"""How a run was set up, as named facts that can be shown or compared."""

from collections.abc import Iterable

import pandas as pd

from loaderbench.config.storage import MinioSettings, S3Settings
from loaderbench.plan.plan import Plan


def describe_setup(plan: Plan, rows: pd.DataFrame) -> dict[str, str]:
    config = plan.config
    facts = {
        "Machine": _listed(rows["machine"]),
        "System": _listed(rows["system"]),
        "Device": _listed(rows["device"]),
        "loaderbench": f"{plan.release}, measuring code {plan.measuring_code}",
        "Packages": _listed(rows["packages"]),
        "Repetitions": str(config.repetitions),
    }
    for name, own in rows.groupby("dataset", sort=False):
        dataset = config.datasets[name]
        settings = dataset.model_dump(include={"size", "filter", "split"}, exclude_none=True)
        settings |= {"transform": dataset.transform or dataset.usual_transform, "seed": dataset.seed}
        counts = _listed(f"{count:,} samples" for count in own["dataset_samples"].dropna())
        facts[f"Data set {name}"] = _joined(
            dataset.kind, _listed(own["provenance"]), counts, _keyed(settings)
        )
    for name, own in rows.groupby("storage", sort=False):
        if isinstance(storage := config.storage[name], MinioSettings):
            place = f"MinIO behind an emulated link, {storage.describe()}"
        elif isinstance(storage, S3Settings):
            place = f"a bucket at {storage.endpoint_url or 'AWS'}"
        else:
            place = _joined("a disk", _listed(own["file_system"]), storage.path or "")
        facts[f"Storage {name}"] = place
    for name, own in rows.groupby("library", sort=False):
        adapter = plan.adapters[name]
        parts = _listed(own["version"]), *adapter.environment.requirements, _keyed(adapter.declared.options)
        facts[f"Library {name}"] = _joined(*parts, f"adapter {adapter.key}")
    return facts


def _listed(values: Iterable[object]) -> str:
    return "; ".join(sorted({str(value) for value in values if pd.notna(value) and value}))


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _keyed(settings: dict[str, object]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items() if value not in (None, []))
