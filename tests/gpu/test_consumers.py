"""The way from a worker's memory to the model."""

import gc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from loaderbench.api import Batch, Normalize
from loaderbench.libraries.shared.loading import collate_reusing_memory
from loaderbench.pipeline.batches import reused_array
from loaderbench.pipeline.copying import copied_ahead, to_device
from loaderbench.worker.consumers import Model, make_consumer, normaliser_for


class LateCopier:
    """Stands for a CUDA stream at its slowest: a copy reads its source only when it is waited for."""

    def __init__(self):
        self.pending = []

    def begin(self, images):
        self.pending.append((copied := torch.full_like(images, -1), images))
        return copied

    def finish(self):
        while self.pending:
            torch.Tensor.copy_(*self.pending.pop())


def test_a_copy_overlaps_the_step_before_it_and_ends_before_its_buffer_is_filled_again():
    def one_buffer():
        batch = Batch(torch.empty(2, 3), torch.empty(2), torch.empty(2))
        for number in range(4):
            yield Batch(*(part.fill_(number) for part in batch))

    copier = LateCopier()
    seen = [
        ({value for part in batch for value in part.flatten().tolist()}, len(copier.pending))
        for batch in copied_ahead(one_buffer(), copier)
    ]
    assert seen == [({0}, 0), ({1}, 1), ({2}, 1), ({3}, 0)]


@pytest.mark.parametrize("is_pinned", [False, True])
def test_batches_from_one_buffer_arrive_whole_and_the_first_waits_for_no_other(device, is_pinned):
    loaded = []

    def one_buffer():
        images = torch.empty(64, 3, 128, 128, pin_memory=is_pinned and device == "cuda")
        for number in range(12):
            loaded.append(number)
            yield Batch(images.fill_(number), torch.tensor([number]), torch.tensor([number]))

    consumer, seen = make_consumer("none", device, SimpleNamespace(step=lambda _: None)), []
    for images, targets, _ in consumer.receive(one_buffer()):
        assert images.device.type == device
        assert seen or loaded == [0]
        seen.append((images.min().item(), images.max().item(), targets.item()))
    assert seen == [(number,) * 3 for number in range(12)]


def test_leaving_an_epoch_closes_the_loader_behind_the_copies():
    source = (Batch(*torch.zeros(3, 2)) for _ in range(9))
    next(batches := copied_ahead(source, LateCopier()))
    batches.close()
    assert list(source) == []


def test_a_worker_fills_its_memory_again_only_once_the_batch_is_gone():
    items = [(torch.full((3, 8, 8), id, dtype=torch.uint8), 0, id) for id in range(60)]
    loader = DataLoader(items, 2, num_workers=1, collate_fn=collate_reusing_memory, persistent_workers=True)
    views = [batch.images[:, 0, 0, 0] for batch in loader]
    assert torch.cat(views).tolist() == list(range(60))

    def blocks():
        with open(f"/proc/{loader._iterator._workers[0].pid}/maps") as maps:  # noqa: PTH123
            return sum("/dev/shm/torch_" in line for line in maps)

    before = blocks()
    del views
    gc.collect()
    for _ in range(3):
        assert all(batch.images[:, 0, 0, 0].tolist() == batch.ids.tolist() for batch in loader)
    assert before >= 30 and blocks() < before + 10, (before, blocks())


def test_a_view_keeps_its_memory_from_being_used_again():
    array = reused_array((3, 7))
    address, view = array.ctypes.data, array[1:].T
    del array
    other = reused_array((3, 7))
    assert not np.shares_memory(other, view)
    del view
    assert reused_array((7, 3)).ctypes.data == address


def test_bytes_are_normalised_as_torchvision_does_it(device):
    from torchvision.transforms.functional import normalize

    step = Normalize((0.1, 0.5, 0.7), (0.2, 0.3, 0.4))
    for shape in ((5, 3, 300, 300), (300, 3, 32, 32)):  # each is done in several parts
        images = torch.randint(256, shape, dtype=torch.uint8, device=device)
        torch.testing.assert_close(normaliser_for(step)(images), normalize(images / 255, step.mean, step.std))
        assert normaliser_for(None)(images) is images


def steps_of_an_h100(batch_size, epochs):
    """Return each step's milliseconds on a made-up clock. Each epoch lists how late its sleeps end."""
    clock = SimpleNamespace(now=0.0, late_s=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds + clock.late_s)
    consumer, steps = make_consumer("h100", "cpu", SimpleNamespace(step=lambda _: None)), []
    with mock.patch("loaderbench.worker.consumers.time", clock):
        for epoch in epochs:
            with consumer.epoch():
                for clock.late_s in epoch:
                    start = clock.now
                    consumer.step(Batch(*torch.zeros(3, batch_size)))
                    steps.append(round(1000 * (clock.now - start), 6))
    return steps


def test_an_emulated_accelerator_never_makes_up_for_a_suspension():
    steps = steps_of_an_h100(100, [[0, 10, 0, 0.2, 0], [0]])
    assert steps == [56, 10_056, 56, 256, 56, 56], steps


def test_an_emulated_accelerator_makes_up_for_a_late_timer_within_its_epoch_only():
    steps = steps_of_an_h100(1, [[0.0001] * 3, [0]])
    assert steps == [0.66, 0.56, 0.56, 0.56], steps


def test_faster_rcnn_has_frozen_stages_and_a_finite_loss(device):
    torch.manual_seed(0)
    model = Model(device, SimpleNamespace(task="detection", classes=3, ranks=1, step=lambda _: None))
    parameters = model.network.backbone.body.named_parameters()
    trained = {name.partition(".")[0] for name, parameter in parameters if parameter.requires_grad}
    assert trained == {"layer2", "layer3", "layer4"}, trained
    model.network.transform.min_size = (64,)  # not 800, which would take a minute
    model.network.roi_heads.fg_bg_sampler.batch_size_per_image = 32
    images, targets = (
        torch.randn(1, 3, 64, 64),
        [{"boxes": torch.tensor([[4.0, 8, 40, 50]]), "labels": torch.tensor([0])}],
    )
    for _ in range(3):
        model.step(Batch(images, targets, None))
    assert model._loss(model.network, images.to(device), to_device(targets, device)).isfinite()


def test_the_video_model_trains_on_bytes(device):
    task = SimpleNamespace(task="video", classes=3, ranks=1, step=lambda _: None)
    model = Model(device, task)
    before = model.network.fc.weight.clone()
    model.step(Batch(torch.randint(256, (2, 4, 3, 16, 16), dtype=torch.uint8), torch.tensor([0, 2]), None))
    assert model.network.fc.weight.isfinite().all()
    assert not torch.equal(model.network.fc.weight, before)
