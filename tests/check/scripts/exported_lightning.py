"""Train an export's loaders with Lightning's own two ranks, which it starts after the loaders are made."""

import json
from pathlib import Path

import lightning
import torch
from use_loader import make_loader


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(3 * 32 * 32, 20), {}

    def training_step(self, batch):
        self.seen.setdefault(f"train {self.current_epoch}", []).extend(batch[1].tolist())
        return torch.nn.functional.cross_entropy(self.layer(batch[0].flatten(1)), batch[1])

    def validation_step(self, batch):
        self.seen.setdefault(f"val {self.current_epoch}", []).extend(batch[1].tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


if __name__ == "__main__":
    model, quiet = Classifier(), {"logger": False, "enable_checkpointing": False, "num_sanity_val_steps": 0}
    trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", devices=2, strategy="ddp", **quiet)
    trainer.fit(model, make_loader(), make_loader("val"))
    Path(f"rank{trainer.global_rank}.json").write_text(json.dumps(model.seen))
