"""Decide whether a cell can be measured at all."""

from loaderbench.api import Function
from loaderbench.config.cells import Cell
from loaderbench.config.datasets import Dataset
from loaderbench.config.storage import Storage
from loaderbench.hints import setting
from loaderbench.plan.adapters import Adapter


def why_unsupported(cell: Cell, adapter: Adapter, dataset: Dataset, storage: Storage) -> list[str]:
    workload, declared = dataset.workload, adapter.declared
    if workload.name not in declared.workloads and not adapter.unavailable:
        return [f"its adapter loads no {workload.items if workload.is_raced else workload.name}"]
    conditions = cell.conditions(
        dataset.task, is_remote=storage.kind != "local", has_function=bool(dataset.function)
    )
    conditions |= dataset.conditions
    reasons = [reason for name, reason in declared.unsupported.items() if name in conditions]
    if not workload.is_raced and cell.batch_size % 2:
        reasons.append(f"{setting('batch_size')} must be even, since a resume on twice the ranks halves it")
    is_users = workload.compares_decoders and Function.named_in(cell.decoder)
    if cell.decoder not in workload.decoders and not is_users:
        reasons.append(f"{cell.decoder} is no decoder of {workload.items}")
    elif dataset.function and cell.decoder != workload.default_decoder:
        reasons.append("your own transform decides how an image is decoded")
    return reasons
