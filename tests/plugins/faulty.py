"""A loader over loose files that commits the fault named in its options."""

import random
from dataclasses import dataclass

from loaderbench import Batch
from loaderbench.libraries.pytorch import ImageFiles, PyTorch
from loaderbench.libraries.shared.loading import collate


class Faulty(PyTorch):
    @dataclass(frozen=True)
    class Options:
        fault: str = "none"

    def open(self, request):
        from dataclasses import replace

        from loaderbench.api import Cutout, Flip, Resize
        from loaderbench.libraries.shared.transform import SharedTransform

        fault = self.options.fault
        if left_out := {"no_flip": Flip, "no_cutout": Cutout}.get(fault):
            steps = tuple(step for step in request.transform.steps if not isinstance(step, left_out))
            request = replace(request, transform=SharedTransform(steps))
        if fault == "no_crop":
            crop, *rest = request.transform.steps
            request = replace(request, transform=SharedTransform((Resize(crop.size), *rest)))
        files = ImageFiles(replace(request, keep=None) if fault == "ignores_filter" else request)

        def epoch(number):
            order = list(range(len(files)))
            if fault != "unshuffled":
                random.Random(0 if fault == "same_order" else number).shuffle(order)
            order = order if fault == "ranks_overlap" else order[request.rank :: request.ranks]
            if number == 2:  # the first epochs are sound
                order = {"repeats": order + order[:3], "omits": order[:-1]}.get(fault, order)
            if fault == "uneven_ranks":
                everything = random.Random(number).sample(range(len(files)), len(files))
                order = everything[:20] if request.rank else everything[20:]
            for start in range(0, len(order), request.batch_size):
                batch = collate([files[index] for index in order[start : start + request.batch_size]])
                yield spoil(batch, fault, request) if request.rank == request.ranks - 1 else batch

        return epoch


def spoil(batch, fault, request):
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
