"""Train a tiny GPT-2 with the Trainer on the given device. With `leak`, validation is part of training."""

import sys

import torch
import transformers

device, *faults = sys.argv[1:]
rows = torch.randint(1, 50, (200, 12), generator=torch.Generator().manual_seed(0))
samples = [{"input_ids": row, "labels": row} for row in rows]
training, validation = samples if "leak" in faults else samples[40:], samples[:40]
sizes = {"vocab_size": 50, "n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
arguments = transformers.TrainingArguments(
    "runs",
    num_train_epochs=2,
    eval_strategy="epoch",
    save_strategy="epoch",
    save_total_limit=1,
    dataloader_num_workers=2,
    report_to="none",
    use_cpu=device == "cpu",
    fp16=device == "cuda",
)
trainer = transformers.Trainer(model, arguments, train_dataset=training, eval_dataset=validation)
assert model.device.type == device
trainer.train()
