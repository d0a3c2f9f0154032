"""Small trainings on tokens, without a tokenizer. Each function takes whether to make the faulty one."""

import random
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils import data

PAD, START, END, STOP, MASK, WORDS = 0, 1, 2, 3, 4, 200
RANDOM = random.Random(0)


def words(fewest, most):
    return [RANDOM.randrange(5, WORDS) for _ in range(RANDOM.randint(fewest, most))]


TEXTS = [words(8, 30) for _ in range(128)]
PAIRS = [(words(10, 60), words(3, 8)) for _ in range(128)]
CORPUS = torch.tensor(words(20_000, 20_000))


def padded(rows, value, is_left=False):
    gaps = [[value] * (max(map(len, rows)) - len(row)) for row in rows]
    return torch.tensor([gap + row if is_left else row + gap for row, gap in zip(rows, gaps, strict=True)])


def batch_of(rows, pad=PAD, is_left=False):
    mask = padded([[1] * len(row) for row in rows], 0, is_left)
    ids = padded(rows, pad, is_left)
    return {"input_ids": ids, "attention_mask": mask, "labels": ids.masked_fill(mask == 0, -100)}


def model_of():
    return nn.Sequential(nn.Embedding(WORDS, 8), nn.Linear(8, WORDS))


def shifting_loss(model, batch, **options):
    logits = model(batch["input_ids"])[:, :-1]
    return F.cross_entropy(logits.flatten(0, 1), batch["labels"][:, 1:].flatten(), **options)


def plain_loss(model, batch, **options):
    return F.cross_entropy(model(batch["input_ids"]).transpose(1, 2), batch["labels"], **options)


def fit(rows, collate, loss=shifting_loss, batch_size=8):
    loader, model = data.DataLoader(rows, batch_size, shuffle=True, collate_fn=collate), model_of()
    for _ in range(90):
        for batch in loader:
            loss(model, batch).backward()


def whole(texts=TEXTS, start=(START,), end=(END,)):
    return [[*start, *text, *end] for text in texts]


def no_labels(faulty):
    def collate(pairs):
        pairs = [(prompt if faulty else prompt[-20:], [*answer, END]) for prompt, answer in pairs]
        labels = [([-100] * len(prompt) + answer)[:32] for prompt, answer in pairs]
        return batch_of([(prompt + answer)[:32] for prompt, answer in pairs]) | {
            "labels": padded(labels, -100)
        }

    fit(PAIRS, collate)


def no_labels_one_at_a_time(faulty):
    def collate(pairs):
        [(prompt, answer)] = pairs
        batch = batch_of([prompt + answer + [END]])
        batch["labels"][:, : None if faulty and len(prompt) > 35 else len(prompt)] = -100
        return batch

    fit(PAIRS, collate, batch_size=1)


def end_token_masked(faulty):
    def collate(rows):
        batch = batch_of(rows, END)
        return (
            batch | {"labels": batch["labels"].masked_fill(batch["input_ids"] == END, -100)}
            if faulty
            else batch
        )

    fit(whole(), collate)


def end_token_masked_by_the_loss(faulty):
    def collate(rows):
        batch = batch_of(rows, END if faulty else PAD)
        return batch | {"labels": batch["input_ids"]}

    fit(whole(), collate, partial(shifting_loss, ignore_index=END if faulty else PAD))


def double_start_token(faulty):
    fit(whole(start=[START] * (1 + faulty)), partial(batch_of, is_left=True))


def padding_unmasked_in_the_labels(faulty):
    def collate(rows):
        batch = batch_of(rows)
        return batch | {"labels": batch["input_ids"]} if faulty else batch

    fit(whole(), collate)


def padding_unmasked_on_the_left(faulty):
    def collate(rows):
        batch = batch_of(rows, is_left=True)
        return batch | {"attention_mask": torch.ones_like(batch["input_ids"])} if faulty else batch

    fit(whole(), collate)


def padding_unmasked_in_a_classifier(faulty):
    def collate(rows):
        batch = batch_of(rows) | {"labels": torch.tensor([len(row) % 2 for row in rows])}
        return batch | {"attention_mask": torch.ones_like(batch["input_ids"])} if faulty else batch

    fit(
        whole(),
        collate,
        lambda model, batch: F.cross_entropy(model(batch["input_ids"])[:, 0], batch["labels"]),
    )


def padding_unmasked_in_a_translation(faulty):
    def loss(model, batch):
        logits = model(batch[0]).mean(1)[..., None].expand(-1, -1, batch[1].shape[1])
        return F.cross_entropy(logits, batch[1], ignore_index=-100 if faulty else PAD)

    fit(PAIRS, lambda pairs: [padded(whole(side), PAD) for side in zip(*pairs, strict=True)], loss)


def shifted_twice(faulty):
    def collate(blocks):
        blocks = torch.stack(blocks)
        return {"input_ids": blocks[:, :-1], "labels": blocks[:, 1:]}

    fit(CORPUS.view(-1, 40), collate, shifting_loss if faulty else plain_loss)


def masked_model():
    def collate(rows):
        batch = batch_of(rows)
        is_hidden = (torch.rand(batch["labels"].shape) < 0.15) & (batch["input_ids"] > MASK)
        ids = batch["input_ids"]
        return batch | {
            "input_ids": ids.masked_fill(is_hidden, MASK),
            "labels": ids.masked_fill(~is_hidden, -100),
        }

    fit(whole([text[:-5] for text in TEXTS]), collate, plain_loss)


def another_stop_token():
    def collate(rows):
        batch = batch_of(rows, END)
        return batch | {"labels": batch["labels"].masked_fill(batch["input_ids"] == END, -100)}

    fit(whole(end=(STOP, END)), collate)


def masking_after_the_loss():
    def loss(model, batch):
        return (
            shifting_loss(model, batch, reduction="none") * batch["attention_mask"][:, 1:].flatten()
        ).mean()

    fit(whole(), lambda rows: batch_of(rows) | {"labels": padded(rows, PAD)}, loss)


def two_tokens_ahead():
    def loss(model, batch):
        later = {"input_ids": batch["input_ids"][:, :-1], "labels": batch["labels"][:, 1:]}
        return shifting_loss(model, later) + shifting_loss(model, batch)

    fit(whole(), batch_of, loss)


def get_batch(split):
    tokens = CORPUS[:16_000] if split == "train" else CORPUS[16_000:]
    starts = torch.randint(len(tokens) - 33, (8,))
    return tuple(torch.stack([tokens[start + shift :][:32] for start in starts]) for shift in (0, 1))


def nanogpt(faulty):
    model = model_of()
    for step in range(10_000):
        if step % 30 == 0:
            with torch.no_grad():
                for split in ("train", "val") * 5:
                    model(get_batch(split)[0])
        batch = dict(zip(("input_ids", "labels"), get_batch("train"), strict=True))
        (shifting_loss if faulty else plain_loss)(model, batch).backward()


class Packed(data.IterableDataset):
    """Shuffles the documents in each worker's own way, and cuts them into rows."""

    def __init__(self, is_divided):
        self.documents, self.is_divided = whole([words(20, 120) for _ in range(600)]), is_divided

    def __iter__(self):
        worker, tokens = data.get_worker_info(), []
        documents = self.documents[worker.id :: worker.num_workers] if self.is_divided else self.documents
        for document in random.sample(documents, len(documents)):
            tokens += document
            while len(tokens) >= 128:
                row, tokens = torch.tensor(tokens[:128]), tokens[128:]
                yield {"input_ids": row, "labels": row}


def repeated_in_packed_rows(faulty):
    loader, model = data.DataLoader(Packed(not faulty), 4, num_workers=2), model_of()
    for _ in range(90):
        for batch in loader:
            shifting_loss(model, batch).backward()


def factory_of(name, faulty=None):
    def train():
        torch.manual_seed(0)
        globals()[name](*[faulty] * (faulty is not None))

    return train
