"""A training script around one of loaders.py's cases, with habits that its arguments switch on."""

import argparse
import itertools
import os
import subprocess
import time

import loaders
import torch
import torch.distributed as dist


def batches_of(loader, habit):
    if habit == "counts":
        iterator = iter(loader)
        return (next(iterator) for _ in range(len(loader)))
    if habit == "stops":
        return itertools.islice(loader, 10)
    return itertools.cycle(loader) if habit == "cycles" else loader


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("case")
    parser.add_argument("--faulty", action="store_true")
    parser.add_argument("--habit")
    arguments = parser.parse_args()
    habit, model = arguments.habit, torch.nn.Linear(1, 1)
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    make = loaders.factory_of(arguments.case, arguments.faulty)
    loader, validation = (
        make(),
        loaders.load(loaders.Numbers(100, first=1000), 0, sampler=loaders.divided(range(100))),
    )
    next(iter(loader))
    for epoch in range(90):
        loader = make() if habit == "remakes" else loader
        for part in (loader.sampler, loader.dataset):
            if hasattr(part, "set_epoch") and habit != "forgets":
                part.set_epoch(epoch)
        for step, _ in enumerate(batches_of(loader, habit)):
            model(torch.ones(1)).sum().backward()
            if habit == "hangs" and step == 3 and loaders.place()[0] == 1:
                daemon = subprocess.Popen(["sleep", os.environ["NAP"]], start_new_session=True)
                daemon.wait()
            if habit == "crashes" and epoch == 1 and loaders.place()[0] == loaders.place()[1] - 1:
                raise ValueError("a bug of the script's own")
            time.sleep(0.001)
        if dist.is_initialized():
            dist.barrier()
        with torch.no_grad():
            list(validation)


if __name__ == "__main__":
    main()
