"""Small loaders for the check. Each function takes whether to make the faulty one, or its mended twin."""

import io
import itertools
import os
import random
import time
from functools import partial

import numpy as np
import torch
import torch.distributed as dist
from PIL import Image
from torch.utils import data

SIZE, BATCH = 480, 8


def place():
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def reader():
    """Return which of all the ranks' workers this is, and how many there are."""
    (rank, ranks), worker = place(), data.get_worker_info()
    rank, ranks = int(os.environ.get("RANK", rank)), int(os.environ.get("WORLD_SIZE", ranks))
    return (rank * worker.num_workers + worker.id, ranks * worker.num_workers) if worker else (rank, ranks)


def load(dataset, workers=2, kind=data.DataLoader, **options):
    context = os.environ.get("START_METHOD", "fork") if workers else None
    options = {"batch_size": BATCH, **options}
    return kind(dataset, num_workers=workers, multiprocessing_context=context, **options)


def divided(dataset, **options):
    rank, ranks = place()
    return data.DistributedSampler(dataset, ranks, rank, **options)


def usual(dataset, **options):
    return load(dataset, sampler=divided(dataset), **options)


class Numbers(data.Dataset):
    def __init__(self, size=SIZE, augment=None, first=0):
        self.size, self.augment, self.first = size, augment, first

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return {
            "x": torch.full((3,), float(self.first + index)) + (self.augment(index) if self.augment else 0)
        }


class Listed(data.Sampler):
    """Gives what a function of the epoch returns."""

    def __init__(self, order):
        self.order, self.epoch = order, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.order(self.epoch))

    def __len__(self):
        return len(self.order(0))


def permutation(seed, size=SIZE):
    return np.random.default_rng(seed).permutation(size).tolist()


def share(seed, size=SIZE):
    rank, ranks = place()
    return permutation(seed, size)[rank::ranks]


class Stream(data.IterableDataset):
    def __init__(self, make=str, part=reader, shuffles=True, size=SIZE):
        self.make, self.part, self.shuffles, self.size, self.epoch = make, part, shuffles, size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        number, readers = self.part()
        return map(self.make, permutation(self.epoch * self.shuffles, self.size)[number::readers])


def whole():
    return 0, 1


def by_worker():
    return data.get_worker_info().id, data.get_worker_info().num_workers


def noisy(number):
    return torch.full((3,), float(number)) + torch.rand(3)


def picture(number):
    file = io.BytesIO()
    Image.new("RGB", (4, 4), (number % 256, number // 256, 0)).save(file, "PNG")
    return torch.tensor(np.asarray(Image.open(io.BytesIO(file.getvalue())))) + torch.rand(1)


def from_numpy(_):
    return np.random.rand()


def fixed_seed(_):
    np.random.seed(1)
    torch.manual_seed(1)


def seed_by_worker(worker):
    np.random.seed(worker + 100 * reader()[0])


class OwnGenerator:
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def __call__(self, _):
        return self.generator.random()


def reseed_own(_):
    data.get_worker_info().dataset.augment.generator = np.random.default_rng(torch.initial_seed())


class SeededByIndex(Numbers):
    def __init__(self, uses_epoch):
        super().__init__()
        self.uses_epoch, self.epoch, self.values = uses_epoch, 0, np.arange(4 * SIZE).reshape(-1, 4)

    def set_epoch(self, epoch):
        self.epoch = epoch * self.uses_epoch

    def __getitem__(self, index):
        return self.values[index] + random.Random(index + SIZE * self.epoch).random()


class Hoard:
    def __init__(self, keeps):
        self.keeps, self.kept = keeps, []

    def __call__(self, _):
        self.kept = [*self.kept * self.keeps, bytearray(b"x") * 400_000]
        return 0


class Placed(data.DataLoader):
    """Saves its place as a number of batches. The forgetful one counts from its own start."""

    start = done = 0
    is_forgetful = False

    def __iter__(self):
        self.sampler.skip, self.done = self.start * BATCH, 0 if self.is_forgetful else self.start
        self.start = 0
        for batch in super().__iter__():
            self.done += 1
            yield batch

    def state_dict(self):
        return {"done": self.done}

    def load_state_dict(self, state):
        self.start = state["done"]


class Skipping(Listed):
    skip = 0

    def __iter__(self):
        return iter(self.order(self.epoch)[self.skip :])


def repeated(faulty):
    return load(Stream(part=whole if faulty else reader))


def repeated_text_on_ranks(faulty):
    return load(Stream(part=by_worker if faulty else reader))


def repeated_under_noise(faulty):
    return load(Stream(noisy, whole if faulty else reader))


def repeated_pictures(faulty):
    return load(Stream(picture, whole if faulty else reader))


def repeated_without_sampler(faulty):
    return load(Numbers(augment=from_numpy), shuffle=True) if faulty else usual(Numbers(augment=from_numpy))


def repeated_by_seed(faulty):
    return load(Numbers(), sampler=divided(Numbers(), seed=100 * place()[0] * faulty))


def repeated_weights(faulty):
    generator = torch.Generator().manual_seed(0 if faulty else place()[0])
    return load(Numbers(), sampler=data.WeightedRandomSampler([1] * SIZE, SIZE // 2, generator=generator))


def repeated_own_lists(faulty):
    first = place()[0] * (SIZE // 4 if faulty else SIZE)
    return load(Numbers(SIZE // 2, first=first), shuffle=True)


def missing(faulty):
    return load(Numbers(), sampler=Listed(partial(share, size=SIZE - 100 * faulty)))


def missing_in_stream(faulty):
    return load(Stream(part=lossy if faulty else reader))


def lossy():
    number, readers = reader()
    return number, readers * readers


def not_shuffled(faulty):
    return load(Numbers(), sampler=divided(Numbers(), shuffle=not faulty))


def same_order(faulty):
    return load(Numbers(), sampler=Listed(lambda epoch: share(0 if faulty else epoch)))


def same_order_in_lasting_workers(faulty):
    return load(Stream(), persistent_workers=faulty)


def same_draws(faulty):
    return usual(Numbers(augment=from_numpy), worker_init_fn=fixed_seed if faulty else None)


def same_draws_each_epoch(faulty):
    return usual(Numbers(augment=from_numpy), worker_init_fn=seed_by_worker if faulty else None)


def same_draws_of_own_generator(faulty):
    return usual(Numbers(augment=OwnGenerator()), worker_init_fn=None if faulty else reseed_own)


def same_draws_by_index(faulty):
    return usual(SeededByIndex(uses_epoch=not faulty))


def same_draws_in_stream(faulty):
    return load(Stream(noisy), worker_init_fn=fixed_seed if faulty else None)


def uneven_ranks(faulty):
    edge = SIZE // 2 + 4 * BATCH * faulty
    return load(
        Numbers(), sampler=Listed(lambda epoch: np.split(permutation(epoch), [edge])[place()[0]].tolist())
    )


def uneven_stream(faulty):
    return load(Stream(lambda number: (place()[0], number), whole, size=64 + 32 * place()[0] * faulty), 0)


def uneven_empty_rank(faulty):
    return load(Stream(size=SIZE * (1 - place()[0]), part=by_worker) if faulty else Stream())


def padded(faulty):
    dataset = Numbers(101 if faulty else 100)
    return load(dataset, sampler=divided(dataset, shuffle=False))


def resume(faulty):
    loader = load(Numbers(), kind=Placed, sampler=Skipping(share))
    loader.is_forgetful = faulty
    return loader


def memory_growth(faulty):
    return usual(Numbers(augment=Hoard(faulty)), persistent_workers=True)


def first_worker_alone():
    (rank, ranks), worker = place(), data.get_worker_info()
    return (SIZE, 1) if worker.id else (rank, ranks)


def idle_workers(faulty):
    return load(Stream(part=first_worker_alone if faulty else reader))


def unrepeatable(number):
    return number + random.SystemRandom().random()


def repeated_by_growing(faulty):
    return load(Stream(unrepeatable, whole if faulty else reader))


def made_from(number):
    return random.Random(number).random()


def repeated_made_from_numbers(faulty):
    return load(Stream(made_from, whole if faulty else reader))


def batches_of(numbers):
    return [(rows[:, None] * torch.ones(3), rows) for rows in torch.tensor(numbers).split(BATCH)]


def repeated_in_a_generator(faulty):
    yield from batches_of(permutation(0) if faulty else share(0))


def repeated_in_get_batch(faulty):
    generator = torch.Generator().manual_seed(0 if faulty else place()[0])
    return lambda: torch.rand(BATCH, 3, generator=generator)


def a_list():
    return batches_of(permutation(0))


class EveryNthBatch:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        rank, ranks = place()
        return itertools.islice(data.BatchSampler(self.sampler, BATCH, False), rank, None, ranks)


def missing_by_dividing_twice(faulty):
    sampler = divided(Numbers()) if faulty else data.DistributedSampler(Numbers(), 1, 0)
    return load(Numbers(), batch_size=1, batch_sampler=EveryNthBatch(sampler))


class Resumable(Stream):
    done = 0

    def __init__(self, is_forgetful):
        super().__init__()
        self.is_forgetful = is_forgetful

    def __iter__(self):
        for sample in itertools.islice(super().__iter__(), self.done, None):
            self.done += 1
            yield sample
        self.done = 0

    def state_dict(self):
        return {"done": self.done}

    def load_state_dict(self, state):
        self.done = 0 if self.is_forgetful else state["done"]


def resume_from_the_start(faulty):
    return load(Resumable(faulty), 0)


def local_place():
    return int(os.environ["LOCAL_RANK"]), int(os.environ["LOCAL_WORLD_SIZE"])


def by_local_rank():
    rank, ranks = local_place()
    return load(Numbers(), sampler=data.DistributedSampler(Numbers(), ranks, rank))


def by_local_rank_in_a_stream():
    return load(Stream(part=local_place), 0)


def copied_on_read(in_objects):
    dataset = Numbers()
    rows = [{"path": f"images/{number}.jpg", "label": number} for number in range(400_000)]
    dataset.rows = rows if in_objects else np.array([row["path"] for row in rows])
    return usual(dataset)


# The rest are sound, but look as if they were not.
class Forever:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        return itertools.chain.from_iterable(itertools.repeat(self.sampler))


class OneIterator(data.DataLoader):
    """Keeps its workers by never ending its iterator, as several image libraries do."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        object.__setattr__(self, "batch_sampler", Forever(self.batch_sampler))
        self.iterator = super().__iter__()

    def __len__(self):
        return len(self.batch_sampler.sampler)

    def __iter__(self):
        for _ in range(len(self)):
            yield next(self.iterator)


class Reshuffling(Numbers):
    def set_epoch(self, epoch):
        self.order = share(epoch)

    def __len__(self):
        return len(share(0))

    def __getitem__(self, index):
        return self.order[index]


class AtRandom(Numbers):
    def __getitem__(self, _):
        return torch.randint(10**6, (1,))


class Buffered(Stream):
    """Shuffles with a seed that its workers share."""

    def __iter__(self):
        random.seed(self.epoch)
        number, readers = reader()
        rest = list(range(number, SIZE, readers))
        while rest:
            yield rest.pop(random.randrange(len(rest)))


class Counting(Stream):
    """Counts its epochs as each one ends, and is too slow to be read to its end."""

    def set_epoch(self, _):
        pass

    def __iter__(self):
        for sample in super().__iter__():
            time.sleep(0.001)
            yield sample
        self.epoch += 1


def counting():
    return load(Counting(size=100_000), 0)


def from_a_checkpoint():
    return load(Numbers(), sampler=Listed(lambda epoch: share(epoch)[100 * (epoch == 0) :]))


def empty():
    return load(Stream(size=0))


def line(number):
    return "" if number % 3 == 0 else f"line {number}"


def rank_seeded(dataset, **options):
    return data.RandomSampler(dataset, generator=torch.Generator().manual_seed(place()[0]), **options)


def one_seed_everywhere():
    torch.manual_seed(0)
    return usual(Numbers(augment=from_numpy))


def halves():
    return data.random_split(Numbers(), [400, 80], torch.Generator().manual_seed(0))[0]


SOUND = {
    "drop_last": lambda: usual(Numbers(SIZE + 6), drop_last=True),
    "replacement": lambda: load(Numbers(), sampler=rank_seeded(Numbers(), replacement=True)),
    "each three times": lambda: load(
        Numbers(), sampler=Listed(lambda epoch: np.repeat(share(epoch), 3).tolist())
    ),
    "one seed": one_seed_everywhere,
    "a split": lambda: usual(halves()),
    "no workers": lambda: usual(Numbers(), workers=0),
    "one iterator": lambda: usual(Numbers(), kind=OneIterator, workers=0),
    "endless": lambda: load(Numbers(), sampler=Forever(Listed(lambda _: share(next(EPOCHS))))),
    "its own order": lambda: load(Reshuffling()),
    "its own choice": lambda: load(AtRandom()),
    "a shared shuffle": lambda: load(Buffered()),
    "empty lines": lambda: load(Stream(line)),
    "whole batches": lambda: load(
        data.TensorDataset(torch.arange(SIZE)),
        sampler=data.BatchSampler(data.SubsetRandomSampler(share(0)), BATCH, False),
        batch_size=None,
    ),
}
EPOCHS = itertools.count()


class Nap:
    def __call__(self, sample):
        time.sleep(0.002)
        return sample


class Pictures(Numbers):
    def __init__(self):
        super().__init__()
        self.transforms = [Nap(), torch.neg]

    def __getitem__(self, index):
        return self.transforms[0](picture(index))


def staged():
    return usual(Pictures(), workers=0)


def factory_of(name, faulty=None):
    return SOUND.get(name) or partial(globals()[name], *[faulty] * (faulty is not None))
