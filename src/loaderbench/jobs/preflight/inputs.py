"""Checks on the storage, the data and the device, made before any job starts."""

from loaderbench.datasets import ingest
from loaderbench.datasets.workload import Size, data_part
from loaderbench.errors import UserError, error_context
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.plan.plan import Plan
from loaderbench.records import CellError
from loaderbench.system.gpus import visible_gpus


def check_buckets(plan: Plan) -> None:
    for name, settings in plan.pending_buckets().items():
        from loaderbench.storage.bucket import Bucket  # boto3 is slow to import

        with error_context(f"storage.{name}"):
            Bucket.from_settings(settings).check_permissions()


def check_data(plan: Plan) -> dict[str, Size]:
    """Check each data set that is to be measured, and return its size."""
    sizes = {}
    for name in dict.fromkeys(planned.cell.dataset for planned in plan.pending_cells()):
        settings, source = plan.config.datasets[name], plan.sources[name]
        folder = plan.samples_folder(name)
        with error_context(f"datasets.{name}"):
            if ingest.are_samples_whole(folder):  # damaged ones are ingested again
                check_filter(plan, name, ingest.read_summary(folder))
                sizes[name] = data_part(settings.task).stored_size(settings, folder)
            else:
                sizes[name] = data_part(settings.task).expected_size(settings, source)
    return sizes


def check_filter(plan: Plan, dataset: str, summary: ingest.SamplesSummary) -> None:
    """Refuse a filter that names an unknown class, or that keeps no sample."""
    names = plan.config.datasets[dataset].filter
    labels = ingest.kept_labels(names, summary.classes)
    cells = (planned.cell for planned in plan.cells_in(*plan.requested))
    is_used = any(cell.filtered and cell.dataset == dataset for cell in cells)
    if is_used and not any(summary.images_by_class[label] for label in labels):
        raise UserError(
            f"filter: none of its {summary.count:,} samples holds {' or '.join(map(repr, names))}. "
            "Take more samples, or choose other classes."
        )


def check_device(plan: Plan) -> None:
    """Refuse a device that torch cannot use, where each job would otherwise fail in turn."""
    wanted = plan.config.device
    if not plan.pending or wanted == "cpu" or (wanted == "auto" and not visible_gpus()):
        return
    environment = plan.adapter_of(plan.pending_cells()[0].cell).environment
    log = plan.results.log("device", wanted)
    try:
        Launcher(environment.ensure(), log, timeout_s=600).run("device", wanted)
    except CellError:
        return  # that library's own cells will say what is wrong with it
