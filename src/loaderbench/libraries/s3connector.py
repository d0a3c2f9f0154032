"""Load one object for each sample with Amazon's S3 Connector for PyTorch."""

import json
from functools import partial
from operator import methodcaller
from typing import Any

from ..api import Batch, Epochs, Request, Target
from ..pipeline.buckets import fetching_pool
from .shared.loading import LoaderOptions, collate_for, sampled_epochs
from .shared.locations import export_credentials
from .shared.loose_files import (
    TARGETS,
    LooseFiles,
    image_name,
    kept_ids,
)


def read_batch(request: Request, targets: list[Target], rows: list[tuple[Any, int]]) -> Batch:
    """Read and decode a batch of readers and their ids. No reader has made its request yet."""
    # A reader's `prefetch` waits for the response's headers, so it cannot overlap requests.
    each = fetching_pool(request.workers).map if request.is_tuned else map
    readers, ids = zip(*rows, strict=True)
    pairs = zip(each(methodcaller("read"), readers), ids, strict=True)
    return collate_for(request)([(*request.transform(image, targets[id]), id) for image, id in pairs])


class S3Connector(LooseFiles):
    label = "S3 connector"
    colour = "#DDCC77"
    distribution = "s3torchconnector"
    last_release = "2026-02"
    guide = "https://github.com/awslabs/s3-connector-for-pytorch#readme"
    stock = "`S3MapDataset`, with one request at a time"
    tuned = "A batch's readers are read in 16 threads a worker"
    shuffles, filters = "With a sampler", "An index of the labels"
    unsupported = {"local": "its data sets take only s3:// URIs"}
    departures = {"`force_path_style`, on other services than AWS": "they have no host name for each bucket"}
    Options = LoaderOptions

    def load(self) -> None:
        import s3torchconnector  # noqa: F401

    def open(self, request: Request) -> Epochs:
        from s3torchconnector import S3ClientConfig, S3MapDataset
        from torch.utils.data import StackDataset

        s3 = request.s3
        assert s3
        export_credentials(s3)
        config = S3ClientConfig(force_path_style=bool(s3.endpoint_url))
        service = {"region": s3.region, "endpoint": s3.endpoint_url, "s3client_config": config}
        if request.files:
            urls, targets = map(list, zip(*request.files, strict=True))
            ids = list(range(len(urls)))
        else:
            targets = json.load(S3MapDataset.from_objects(f"{request.location}/{TARGETS}", **service)[0])
            ids = kept_ids(targets, request)
            # By name, since a listing is in order on some services only.
            urls = [f"{request.location}/{image_name(id)}" for id in ids]
        dataset = StackDataset(S3MapDataset.from_objects(urls, **service), ids)
        return sampled_epochs(
            dataset, request, self.options, collate_fn=partial(read_batch, request, targets)
        )
