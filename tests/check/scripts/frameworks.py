"""Loaders and training scripts as users of well-known packages write them. It takes a function's name."""

import io
import os
import sys
import tarfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

COUNT = 480


def jpeg(number):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(number).integers(0, 256, (40, 40, 3), "uint8")).save(file, "JPEG")
    return file.getvalue()


def write_data():
    for number in range(COUNT):
        Path(f"images/{number % 4}").mkdir(parents=True, exist_ok=True)
        Path(f"images/{number % 4}/{number}.jpg").write_bytes(jpeg(number))
    for shard in range(8):
        with tarfile.open(f"shard-{shard}.tar", "w") as archive:
            for number in range(shard, COUNT, 8):
                archive.add(f"images/{number % 4}/{number}.jpg", f"{number}.jpg")


def write_text():
    import tokenizers
    import transformers

    words = [f"word{number}" for number in range(50)]
    rows = np.random.default_rng(0).choice(words[1:], (COUNT, 12))
    Path("lines.txt").write_text("\n".join(map(" ".join, rows)))
    model = tokenizers.models.WordLevel({word: number for number, word in enumerate(words)}, words[0])
    (tokenizer := tokenizers.Tokenizer(model)).pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=words[0]).save_pretrained(
        "tokenizer"
    )


def hf_stream():
    from datasets import Dataset
    from torchdata.stateful_dataloader import StatefulDataLoader

    stream = Dataset.from_dict({"text": [f"line {number}" for number in range(COUNT)]}).to_iterable_dataset(8)
    return StatefulDataLoader(stream, batch_size=8, num_workers=2)


class Albumented(Dataset):
    def __init__(self):
        import albumentations

        self.paths = sorted(Path("images").rglob("*.jpg"))
        self.transform = albumentations.Compose(
            [albumentations.RandomCrop(24, 24), albumentations.HorizontalFlip()]
        )

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        import cv2

        return self.transform(image=cv2.imread(str(self.paths[index])))["image"]


def albumented():
    return DataLoader(Albumented(), 8, shuffle=True, num_workers=2)


def timm_loader(**options):
    from timm.data import create_dataset, create_loader

    options |= {"is_training": True, "num_workers": 2, "distributed": True, "device": torch.device("cpu")}
    return create_loader(create_dataset("", "images"), (3, 32, 32), 8, auto_augment="rand-m9", **options)


def timm_repeats():
    return timm_loader(num_aug_repeats=3)


def timm_one_iterator():
    return timm_loader(use_multi_epochs_loader=True)


def shards(**options):
    import webdataset
    from torchvision import transforms

    augment = transforms.Compose([transforms.RandomResizedCrop(24), transforms.ToTensor()])
    stream = webdataset.WebDataset(
        "shard-{0..7}.tar", shardshuffle=not options.get("resampled") and 8, **options
    )
    return stream.shuffle(50).decode("pil").to_tuple("jpg").map_tuple(augment).batched(8)


def resampled_shards():
    import webdataset

    stream = shards(resampled=True, nodesplitter=webdataset.split_by_node)
    loader = webdataset.WebLoader(stream, batch_size=None, num_workers=2)
    return loader.unbatched().shuffle(50).batched(8).with_epoch(30)


def split_shards():
    import webdataset

    return DataLoader(shards(nodesplitter=webdataset.split_by_node), None, num_workers=2)


def unsplit_shards():
    return DataLoader(shards(nodesplitter=None), None, num_workers=2)


def lightning():
    import lightning
    from torchvision import datasets, transforms

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(3 * 24 * 24, 4)

        def training_step(self, batch):
            return torch.nn.functional.cross_entropy(self.layer(batch[0].flatten(1)), batch[1])

        def validation_step(self, batch):
            self.log("loss", self.training_step(batch), sync_dist=True)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    lightning.seed_everything(0)
    images = datasets.ImageFolder(
        "images", transforms.Compose([transforms.RandomCrop(24), transforms.ToTensor()])
    )
    training, validation = torch.utils.data.random_split(images, [COUNT - 51, 51])
    fixed = transforms.Compose([transforms.CenterCrop(24), transforms.ToTensor()])
    validation = torch.utils.data.Subset(datasets.ImageFolder("images", fixed), validation.indices)
    saving = lightning.pytorch.callbacks.ModelCheckpoint(
        "runs", "best", monitor="loss", save_last=True, enable_version_counter=False
    )
    ranks = {"devices": 2, "strategy": "ddp"} if "--ddp" in sys.argv else {}
    trainer = lightning.Trainer(max_epochs=50, accelerator="cpu", callbacks=[saving], **ranks)
    trainer.fit(Classifier(), DataLoader(training, 8, shuffle=True, num_workers=2), DataLoader(validation, 8))


def trainer():
    import datasets
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("tokenizer")
    assert tokenizer.is_fast
    texts = datasets.Dataset.from_text("lines.txt")
    tokens = texts.map(lambda row: tokenizer(row["text"]), remove_columns="text")
    parts = tokens.train_test_split(51, seed=0)
    sizes = {"vocab_size": 50, "n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    arguments = transformers.TrainingArguments(
        "runs",
        num_train_epochs=2,
        gradient_accumulation_steps=2,
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
        load_best_model_at_end=True,
        dataloader_num_workers=2,
        use_cpu=True,
        ddp_backend="gloo" if "RANK" in os.environ else None,
    )
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    trainer = transformers.Trainer(model, arguments, collator, parts["train"], parts["test"], tokenizer)
    trainer.train()
    trainer.save_model("runs/final")
    if trainer.is_world_process_zero():
        assert transformers.AutoTokenizer.from_pretrained("runs/final").vocab == tokenizer.vocab


def trackers():
    import mlflow
    import wandb

    wandb.init(project="pets", mode="online")
    mlflow.set_tracking_uri(os.environ["WANDB_BASE_URL"])
    model = torch.nn.Linear(1, 1)
    with mlflow.start_run():
        for batch in DataLoader(torch.rand(80, 1), 8, shuffle=True):
            model(batch).sum().backward()
            wandb.log({"loss": 1})
            mlflow.log_metric("loss", 1)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
