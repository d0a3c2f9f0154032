"""Load gzipped msgpack shards with Squirrel."""

from functools import partial
from pathlib import Path
from typing import Any

from ..api import Epochs, Library, Request, Samples
from ..samples import as_plain
from .shared.loading import Item, is_kept, loader_arguments
from .shared.locations import fsspec_options
from .shared.shards import ShardOptions, ShardShuffle, shard_ranges


def has_kept_label(request: Request, sample: dict[str, Any]) -> bool:
    return is_kept(sample["target"], request.keep)


def decode(request: Request, sample: dict[str, Any]) -> Item:
    return *request.transform(sample["image"], sample["target"]), sample["id"]


class Squirrel(Library):
    label = "Squirrel"
    colour = "#F0E442"
    distribution = "squirrel-core"
    format = "msgpack"
    write_options = ("shard_mb",)
    maintained = False
    last_release = "2024-10"
    guide = "https://squirrel-core.readthedocs.io/en/latest/integration/pytorch.html"
    stock = "`MessagepackDriver.get_iter`, which prefetches shards, in a DataLoader"
    shuffles, filters = "Shards, then a buffer of 1,000", "The stream, before decoding"
    departures = {
        "Our own shuffle of the shards": "`shuffle_key_buffer` differs in each process, and loses samples",
        "`get` returns a list": "its prefetching threads would only make generators, and fetch nothing",
    }
    s3_modules = ("s3fs",)
    Options = ShardOptions

    def load(self) -> None:
        import squirrel.driver
        import squirrel.iterstream.torch_composables  # noqa: F401

    def write(self, samples: Samples, folder: Path) -> None:
        from squirrel.driver import MessagepackDriver

        store = MessagepackDriver(str(folder)).store
        for number, ids in enumerate(shard_ranges(samples, self.options.shard_mb)):
            members = (samples[id] for id in ids)
            shard = [{"id": s.id, "image": s.image, "target": as_plain(s.target)} for s in members]
            store.set(shard, key=f"shard-{number:06d}")

    def open(self, request: Request) -> Epochs:
        from squirrel.driver import MessagepackDriver
        from squirrel.iterstream.torch_composables import SplitByRank, SplitByWorker, TorchIterable
        from torch.utils.data import DataLoader

        class Driver(MessagepackDriver):
            def get(self, key: str, **options: Any) -> list[Any]:
                return list(super().get(key, **options))

        driver = partial(Driver, request.location, storage_options=fsspec_options(request.s3))
        # A driver that has touched S3 cannot be forked, so the workers get a fresh one.
        keys, shuffle = sorted(driver().keys()), ShardShuffle(request.seed)
        stream = driver().get_iter(keys_iterable=keys, key_hooks=[shuffle, SplitByRank, SplitByWorker])
        if request.keep is not None:
            stream = stream.filter(partial(has_kept_label, request))
        stream = stream.shuffle(self.options.shuffle_buffer).map(partial(decode, request))
        loader = DataLoader(stream.compose(TorchIterable), **loader_arguments(request, self.options))
        return shuffle.epochs_of(loader)
