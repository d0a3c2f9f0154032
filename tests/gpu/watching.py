"""A plugin that delivers channels-last batches, as FFCV does, and notes what reaches the model and when."""

from dataclasses import dataclass
from pathlib import Path

import torch

from loaderbench.libraries.pytorch import PyTorch


class Watching(PyTorch):
    @dataclass(frozen=True)
    class Options(PyTorch.Options):
        notes: str = ""

    def load(self):
        super().load()
        torch.nn.modules.module.register_module_forward_pre_hook(self.note_step)

    def note_step(self, module, inputs):
        if type(module).__name__ == "ResNet":
            [images] = inputs
            self.note(f"{len(images)} on {images.device.type}, contiguous: {images.is_contiguous()}")

    def note(self, line):
        with Path(self.options.notes).open("a") as notes:
            print(line, file=notes)

    def open(self, request):
        self.note("opened")
        epochs = super().open(request)
        return lambda number: map(channels_last, epochs(number))


def channels_last(batch):
    return batch._replace(images=batch.images.contiguous(memory_format=torch.channels_last))
