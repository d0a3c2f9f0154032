"""A loader over loose files that commits the faults named in its options."""

import random
from dataclasses import dataclass

from loaderbench import Batch
from loaderbench.libraries.pytorch import ImageFiles, PyTorch
from loaderbench.libraries.shared.loading import collate


class Faulty(PyTorch):
    @dataclass(frozen=True)
    class Options:
        faults: tuple[str, ...] = ()

    def open(self, request):
        from dataclasses import replace

        from loaderbench.api import Cutout, Flip, Resize
        from loaderbench.workloads.images.timed.transforms import TimedTransform

        faults = self.options.faults
        left_out = tuple(
            step for fault, step in (("no_flip", Flip), ("no_cutout", Cutout)) if fault in faults
        )
        steps = [step for step in request.transform.steps if not isinstance(step, left_out)]
        if "no_crop" in faults:
            steps[0] = Resize(steps[0].size)
        request = replace(request, transform=TimedTransform(tuple(steps)))
        files = ImageFiles(replace(request, keep=None) if "ignores_filter" in faults else request)

        def epoch(number):
            order = list(range(len(files)))
            if "unshuffled" not in faults:
                random.Random(0 if "same_order" in faults else number).shuffle(order)
            if "uneven_ranks" in faults:
                order = order[:20] if request.rank else order[20:]
            elif "ranks_overlap" not in faults:
                order = order[request.rank :: request.ranks]
            if number == 2 and "repeats" in faults:  # the first epochs are sound
                order += order[:3]
            if number == 2 and "omits" in faults:
                order.pop()
            for start in range(0, len(order), request.batch_size):
                batch = collate([files[index] for index in order[start : start + request.batch_size]])
                for fault in faults if request.rank == request.ranks - 1 else ():
                    batch = spoil(batch, fault, request)
                yield batch

        return epoch


def spoil(batch, fault, request):
    """Commit the fault on the batch, if it is one that concerns images or targets."""
    import torch

    images, targets, ids = batch
    [normalize] = [step for step in request.transform.steps if hasattr(step, "mean")]
    mean, std = (torch.tensor(values)[:, None, None] for values in (normalize.mean, normalize.std))
    match fault:
        case "wrong_labels":
            targets = (targets + 1) % 10
        case "wrong_boxes":
            targets = [{**target, "boxes": target["boxes"] + 2} for target in targets]
        case "boxes_not_flipped":
            images = images.flip(-1)
        case "swapped_channels":
            images = ((images * std + mean).flip(1) - mean) / std
        case "not_normalised":
            images = images * std + mean
        case "other_pixels":
            images = images.roll(1, 0)
        case "constant":
            images = torch.zeros_like(images)
        case "wrong_type":
            images = images.double()
        case "wrong_shape":
            images = images.permute(0, 2, 3, 1)
    return Batch(images, targets, ids)
