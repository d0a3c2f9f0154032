"""Trainings with transformers, TRL, `datasets`, Albumentations and others, as their users write them.

Each function takes whether to make the faulty one. `tokenizer/` holds SmolLM2's, and `problems.jsonl` GSM8K.
"""

import os
from pathlib import Path

import albumentations as A
import cv2
import datasets
import lightning
import numpy as np
import pictures
import timm.data
import torch
import transformers
import trl
from torch.utils import data
from torchdata.stateful_dataloader import StatefulDataLoader

SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def tokenizer_of(**special):
    return transformers.AutoTokenizer.from_pretrained("tokenizer", **special)


def problems(count=24):
    return datasets.Dataset.from_json("problems.jsonl", keep_in_memory=True).select(range(count))


def chat(row):
    turns = [("user", row["question"]), ("assistant", row["answer"])]
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def causal_model(tokenizer):
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), num_key_value_heads=1, **SIZES)
    return transformers.LlamaForCausalLM(config)


def settings(kind=transformers.TrainingArguments, **options):
    usual = {"per_device_train_batch_size": 2, "per_device_eval_batch_size": 2, "save_strategy": "no"}
    backend = "gloo" if "RANK" in os.environ else None
    return kind("runs", use_cpu=True, report_to=[], ddp_backend=backend, **usual | options)


def train(model, collator, training, validation=None, **options):
    strategy = {"eval_strategy": "steps", "eval_steps": 500} if validation else {}
    trainer = transformers.Trainer(
        model,
        settings(**strategy | options),
        collator,
        train_dataset=training,
        eval_dataset=validation,
    )
    trainer.train()


def train_causal(tokenizer, encode, collator=None, **options):
    rows = problems().map(encode, remove_columns=["question", "answer"])
    parts = rows.train_test_split(5, seed=0)
    collator = collator or transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    train(causal_model(tokenizer), collator, parts["train"], parts["test"], **options)


def end_token_masked(faulty):
    tokenizer = tokenizer_of(**{} if faulty else {"pad_token": "<|endoftext|>"})

    def encode(row):
        turns = chat({"question": row["question"][:40], "answer": row["answer"][-20:]})["messages"]
        return tokenizer.apply_chat_template([{"role": "system", "content": ""}, *turns], return_dict=True)

    train_causal(tokenizer, encode, gradient_accumulation_steps=2)


def double_start_token(faulty):
    tokenizer = tokenizer_of(pad_token="<|endoftext|>", add_bos_token=True)

    def encode(row):
        text = tokenizer.apply_chat_template(chat(row)["messages"][:1], tokenize=False)
        return tokenizer(text, add_special_tokens=faulty)

    train_causal(tokenizer, encode)


def truncated(faulty):
    tokenizer = tokenizer_of(pad_token="<|endoftext|>")

    def encode(row):
        return tokenizer(
            row["question"] + tokenizer.eos_token, truncation=True, max_length=16 if faulty else 256
        )

    train_causal(tokenizer, encode)


def padding_unmasked(faulty):
    tokenizer = tokenizer_of(pad_token="<|endoftext|>")

    def encode(row):
        encoded = tokenizer(row["question"][:150] + tokenizer.eos_token, padding="max_length", max_length=80)
        pairs = zip(encoded["input_ids"], encoded["attention_mask"], strict=True)
        return {**encoded, "labels": [token if faulty or is_real else -100 for token, is_real in pairs]}

    train_causal(tokenizer, encode, transformers.default_data_collator)


def shifted_twice(faulty):
    tokenizer = tokenizer_of(pad_token="<|endoftext|>")

    def encode(row):
        ids = tokenizer(row["question"] + tokenizer.eos_token)["input_ids"]
        return {"input_ids": ids[:-1], "labels": ids[1:]} if faulty else {"input_ids": ids, "labels": ids}

    train_causal(tokenizer, encode, transformers.DataCollatorForSeq2Seq(tokenizer))


def leak(faulty):
    tokenizer = tokenizer_of(pad_token="<|endoftext|>")
    rows = problems().map(lambda row: tokenizer(row["question"] + tokenizer.eos_token))
    training = rows.shuffle(seed=0) if faulty else rows.select(range(6, 24))
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    train(causal_model(tokenizer), collator, training, rows.select(range(6)))


def masked_model():
    tokenizer = tokenizer_of(mask_token="<|endoftext|>")
    rows = problems().map(lambda row: tokenizer(row["question"], truncation=True, max_length=128))
    parts = rows.train_test_split(5, seed=0)
    model = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=len(tokenizer), **SIZES))
    train(model, transformers.DataCollatorForLanguageModeling(tokenizer), parts["train"], parts["test"])


def translation():
    tokenizer = tokenizer_of(pad_token="<|endoftext|>")

    def encode(row):
        return tokenizer(row["question"], text_target=row["answer"][-60:] + tokenizer.eos_token)

    parts = problems().map(encode).train_test_split(5, seed=0)
    sizes = {"d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1, "decoder_start_token_id": 0}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=len(tokenizer), **sizes))
    train(model, transformers.DataCollatorForSeq2Seq(tokenizer, model), parts["train"], parts["test"])


def fine_tune(to_row=chat, **options):
    tokenizer = tokenizer_of()
    parts = problems().map(to_row, remove_columns=["question", "answer"]).train_test_split(5, seed=0)
    options = {
        "bf16": False,
        "eval_strategy": "steps",
        "eval_steps": 500,
        "per_device_train_batch_size": 1,
    } | options
    model, config = causal_model(tokenizer), settings(trl.SFTConfig, **options)
    trl.SFTTrainer(model, config, None, parts["train"], parts["test"], tokenizer).train()


def sft():
    fine_tune(per_device_train_batch_size=2)


def sft_with_packing():
    fine_tune(packing=True, max_length=384)


def truncated_by_packing(faulty):
    fine_tune(packing=True, max_length=48 if faulty else 384)


def no_labels(faulty):
    """TRL's collator labels only the completion, of which a short limit leaves nothing."""
    tokenizer = tokenizer_of()

    def encode(row):
        prompt, answer = (tokenizer(text)["input_ids"] for text in (row["question"], row["answer"][-8:]))
        prompt = prompt if faulty else prompt[-40:]
        ids = [*prompt, *answer, tokenizer.eos_token_id][:52]
        return {"input_ids": ids, "labels": ([-100] * len(prompt) + ids[len(prompt) :])[:52]}

    train_causal(
        tokenizer, encode, trl.trainer.sft_trainer.DataCollatorForLanguageModeling(tokenizer.pad_token_id)
    )


def classes_differ(faulty):
    def rows_of(split, names):
        paths = [path for name in names for path in sorted(Path(split, name).iterdir())]
        return datasets.Dataset.from_dict(
            {"path": list(map(str, paths)), "kind": [one.parent.name for one in paths]}
        )

    def load(batch):
        images = [pictures.PLAIN(pictures.Image.open(path)) for path in batch["path"]]
        return {"pixel_values": images, "labels": batch["kind"]}

    training = rows_of("train", pictures.CLASSES).class_encode_column("kind")
    validation = rows_of("val", pictures.CLASSES[1:])
    validation = validation.class_encode_column("kind") if faulty else validation.cast(training.features)
    pictures.fit(training.with_transform(load), validation.with_transform(load))


class Albumented(data.Dataset):
    def __init__(self, numbers, steps, is_apart=False):
        self.numbers, self.is_apart = numbers, is_apart
        self.transform = A.Compose(steps)

    def __len__(self):
        return len(self.numbers)

    def __getitem__(self, index):
        image, mask = (
            cv2.imread(f"scenes/{self.numbers[index]}.{kind}.png", -1) for kind in ("image", "mask")
        )
        if self.is_apart:
            image, mask = (self.transform(image=one)["image"] for one in (image, mask))
        else:
            moved = self.transform(image=image, mask=mask)
            image, mask = moved["image"], moved["mask"]
        return torch.tensor(image.transpose(2, 0, 1) / 255).float(), torch.tensor(mask.astype(np.int64))


def moves():
    return [A.RandomResizedCrop((32, 32), (0.4, 1)), A.HorizontalFlip()]


def mask_misaligned(faulty):
    pictures.fit(Albumented(range(64), moves(), faulty))


def validation_augmented(faulty):
    validation = Albumented(range(48, 64), moves() if faulty else [A.CenterCrop(32, 32)])
    pictures.fit(Albumented(range(48), moves()), validation)


def seed_transform(_):
    data.get_worker_info().dataset.transform.set_random_seed(torch.initial_seed() % 2**32)


def same_draws(faulty):
    pictures.fit(
        Albumented(range(64), moves()), num_workers=2, worker_init_fn=None if faulty else seed_transform
    )


def with_timm():
    options = {"input_size": (3, 32, 32), "batch_size": 8, "num_workers": 1, "device": torch.device("cpu")}
    training, validation = (timm.data.create_dataset("", split) for split in ("train", "val"))
    loaders = (
        timm.data.create_loader(training, is_training=True, auto_augment="rand-m9", re_prob=0.25, **options),
        timm.data.create_loader(validation, **options),
    )
    model = torch.nn.Conv2d(3, 2, 3)
    for _ in range(90):
        for images, _ in loaders[0]:
            model(images).sum().backward()
        with torch.no_grad():
            for images, _ in loaders[1]:
                model(images)


class Classifier(lightning.LightningModule):
    def __init__(self, faulty):
        super().__init__()
        self.layer, self.faulty = torch.nn.Conv2d(3, 2, 3), faulty

    def training_step(self, batch):
        return self.layer(batch[0]).mean()

    validation_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

    def train_dataloader(self):
        return data.DataLoader(pictures.ImageFolder("train", pictures.AUGMENT), 2, shuffle=True)

    def val_dataloader(self):
        transform = pictures.T.ToTensor() if self.faulty else pictures.PLAIN
        return data.DataLoader(pictures.ImageFolder("val", transform), 4)


def preprocessing_differs(faulty):
    options = {"num_sanity_val_steps": 0, "check_val_every_n_epoch": 5, "logger": False}
    lightning.Trainer(max_epochs=50, accelerator="cpu", **options).fit(Classifier(faulty))


def divided_twice(faulty):
    import accelerate

    accelerator = accelerate.Accelerator(cpu=True)
    rows = data.TensorDataset(torch.arange(1024.0).view(-1, 4))
    sampler = data.DistributedSampler(rows) if faulty else None
    loader = data.DataLoader(rows, 8, shuffle=not faulty, sampler=sampler)
    model, loader = accelerator.prepare(torch.nn.Linear(4, 1), loader)
    for epoch in range(90):
        if sampler:
            sampler.set_epoch(epoch)
        for (batch,) in loader:
            accelerator.backward(model(batch).sum())


def a_stream_for_all_ranks():
    tokenizer = tokenizer_of(pad_token="<|endoftext|>")
    rows = problems(48).map(lambda row: tokenizer(row["question"][:60], padding="max_length", max_length=32))
    stream = rows.select_columns(["input_ids", "attention_mask"]).to_iterable_dataset(4).shuffle(seed=0)
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    train(causal_model(tokenizer), collator, stream, max_steps=1000)


# These are factories.
def lines(shards):
    return datasets.Dataset.from_dict(
        {"text": [f"line {number}" for number in range(480)]}
    ).to_iterable_dataset(shards)


def idle_workers(faulty):
    return data.DataLoader(
        lines(1 if faulty else 4).shuffle(seed=0, max_buffer_input_shards=1), 8, num_workers=2
    )


def a_shuffle_buffer():
    return StatefulDataLoader(lines(4).shuffle(seed=0, buffer_size=100), 8)


def with_grain(faulty):
    import grain

    rows = grain.MapDataset.source(np.arange(1920.0).reshape(-1, 4)).shuffle(0)
    return (rows if faulty else rows[int(os.environ["RANK"]) :: 2]).repeat(2).batch(8).to_iter_dataset()


def with_nodes(faulty):
    from torchdata import nodes

    rows = torch.arange(1920.0).view(-1, 4)
    sampler = data.DistributedSampler(rows, *(1, 0) * faulty)
    samples = nodes.ParallelMapper(nodes.SamplerWrapper(sampler), rows.__getitem__, 2)
    return nodes.Loader(nodes.Mapper(nodes.Batcher(samples, 8), torch.stack))


def factory_of(name, faulty=None):
    def run():
        transformers.set_seed(0)
        return globals()[name](*[faulty] * (faulty is not None))

    return run
