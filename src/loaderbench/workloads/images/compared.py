"""Say which images are compared to see that the augmentation is random. The ranks keep those."""

from loaderbench.worker.task import MeasureTask

FIRST_ROWS = 8  # of a worker, whose random choices are compared with another's


def compared_epochs(task: MeasureTask) -> tuple[int, int]:
    """Return the two epochs whose first images are compared. A warm-up keeps few batches."""
    is_enough = task.task == "detection" or task.batch_size >= FIRST_ROWS
    return (0, 1) if task.warm and is_enough else (1, 2)
