"""A DataLoader over loose files, with the shortcuts that its options name. Workers take them too."""

import os
import random
from dataclasses import dataclass, replace

from loaderbench.libraries.pytorch import ImageFiles, PyTorch
from loaderbench.libraries.shared.loading import collate

SEEDS = {
    "same_draws_each_epoch": lambda epoch, worker, rank: f"{worker} {rank}",
    "same_draws_each_worker": lambda epoch, worker, rank: f"{epoch} {rank}",
    "same_draws_each_rank": lambda epoch, worker, rank: f"{epoch} {worker}",
}


class Batches:
    def __init__(self, files, batches, epoch, faults, memory):
        self.files, self.batches, self.epoch, self.faults, self.memory = files, batches, epoch, faults, memory

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, number):
        from torch.nn.functional import interpolate

        request, faults = self.files.request, self.faults
        streams = max(1, request.workers)
        for fault in set(SEEDS).intersection(faults) if number < streams else ():
            request.transform._pid = os.getpid()
            request.transform._random.seed(SEEDS[fault](self.epoch, number, request.rank))
        batch = collate([self.memory.get(index) or self.files[index] for index in self.batches[number]])
        images = batch.images
        is_last_worker = number % streams == streams - 1 and request.rank == request.ranks - 1
        if "zeros" in faults and is_last_worker:
            images = images * 0
        # Where a crop must be searched for, the check needs a quarter of its images to be wrong.
        if "stale_later" in faults and number >= len(self) // 4:
            images = images.roll(1, 0)
        if "quarter_resolution" in faults:
            small = interpolate(images, scale_factor=0.25, mode="bilinear", antialias=True)
            images = interpolate(small, images.shape[2:], mode="bilinear")
        return batch._replace(images=images)


def batches_of(files, epoch, faults):
    request = files.request
    is_fixed = {"rotated", "same_batches", "fixed_parts"}.intersection(faults)
    order = random.Random(0 if is_fixed else epoch).sample(range(len(files)), len(files))
    if "rotated" in faults:
        order = order[37 * epoch :] + order[: 37 * epoch]
    if "one_class" in faults:
        order.sort(key=files.all_targets().__getitem__)
    order, rng = order[request.rank :: request.ranks], random.Random(epoch)
    if "fixed_parts" in faults:
        rng.shuffle(order)
    size = request.batch_size // 4 if "small_batches" in faults else request.batch_size
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    if "same_batches" in faults:
        batches = [rng.sample(batch, len(batch)) for batch in rng.sample(batches, len(batches))]
    return batches


def as_subclass(batch, *, is_lazy):
    """Wrap the images in a subclass of Tensor, which if it is lazy fills them in at the first real use."""
    import torch

    class Wrapped(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), keywords=None):
            if function.__name__ != "__get__":
                memory.copy_(batch.images)
            return super().__torch_function__(function, types, arguments, keywords)

    memory = torch.zeros_like(batch.images) if is_lazy else batch.images
    return batch._replace(images=memory.as_subclass(Wrapped))


class Careless(PyTorch):
    @dataclass(frozen=True)
    class Options:
        faults: tuple[str, ...] = ()

    def open(self, request):
        import time

        from torch.utils.data import DataLoader

        from loaderbench.workloads.images.timed.transforms import TimedTransform

        faults = self.options.faults
        if "own_operators" in faults:  # these note no crop
            request = replace(request, transform=TimedTransform(request.transform.steps))
        time.sleep(3 * ("slow_open" in faults))
        files = ImageFiles(request)
        memory = {index: files[index] for index in range(len(files))} if "replayed" in faults else {}

        def epoch(number):
            batches = Batches(files, batches_of(files, number, faults), number, faults, memory)
            for batch in DataLoader(batches, batch_size=None, num_workers=request.workers):
                is_wrapped = {"lazy", "subclass"}.intersection(faults)
                yield as_subclass(batch, is_lazy="lazy" in faults) if is_wrapped else batch

        return epoch
