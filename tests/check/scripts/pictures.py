"""Small trainings on images. Each function takes whether to make the faulty one, or its mended twin."""

import os
import random
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
import torchvision.transforms.functional as TF
from PIL import Image
from torch import nn
from torch.utils import data
from torchvision import transforms as T
from torchvision import tv_tensors
from torchvision.datasets import FakeData, ImageFolder
from torchvision.transforms import v2

NORMALISE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
PLAIN = T.Compose([T.ToTensor(), NORMALISE])
AUGMENT = T.Compose([T.RandomResizedCrop(32, (0.5, 1)), T.RandomHorizontalFlip(), T.ToTensor(), NORMALISE])
CLASSES = ("ant", "bee", "cow")


def photo(seed, side=32):
    coarse = np.random.default_rng(seed).normal((150, 110, 70), 50, (4, 4, 3)).clip(0, 255)
    return Image.fromarray(coarse.astype("uint8")).resize((side, side), Image.BILINEAR)


def scene(seed):
    """Return a textured picture with two objects, and their mask."""
    rng = np.random.default_rng(seed)
    pixels, mask = (
        np.asarray(photo(seed, 48)) * 0.5 + rng.uniform(0, 40, (48, 48, 3)),
        np.zeros((48, 48), "uint8"),
    )
    for number, (top, left) in enumerate(rng.integers(4, 30, (2, 2)), 1):
        mask[top : top + 6 * number, left : left + 14] = number
    return Image.fromarray((pixels + 40 * mask[..., None]).astype("uint8")), Image.fromarray(mask)


def write_data():
    for split, each, first in (("train", 32, 0), ("val", 12, 1000)):
        for number in range(3 * each):
            (folder := Path(split, CLASSES[number % 3])).mkdir(parents=True, exist_ok=True)
            photo(first + number).save(folder / f"{number}.png")
    Path("scenes").mkdir()
    for number in range(64):
        for kind, picture in zip(("image", "mask"), scene(number), strict=True):
            picture.save(f"scenes/{number}.{kind}.png")


def arrays(count, first=0):
    return np.stack([photo(first + number) for number in range(count)]), np.arange(count) % 3


class InMemory(data.Dataset):
    def __init__(self, images, labels, transform=PLAIN):
        self.images, self.labels, self.transform = images, labels, transform

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.transform(Image.fromarray(self.images[index])), int(self.labels[index])


class Transformed(data.Dataset):
    def __init__(self, dataset, transform):
        self.dataset, self.transform = dataset, transform

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        image, label = self.dataset[index]
        return self.transform(image), label


def loader_of(dataset, is_training, **options):
    if dataset is None or isinstance(dataset, data.DataLoader):
        return dataset
    if dist.is_initialized():
        options["sampler"] = data.DistributedSampler(dataset, shuffle=is_training)
    return data.DataLoader(dataset, 8, shuffle=is_training and "sampler" not in options, **options)


def first_of(batch):
    return next(iter(batch.values())) if isinstance(batch, dict) else batch[0]


def fit(training, validation=None, prepare=lambda images, is_training: images, **options):
    train_loader, val_loader = loader_of(training, True, **options), loader_of(validation, False, **options)
    model = nn.Sequential(nn.LazyConv2d(2, 3), nn.AdaptiveAvgPool2d(1))
    model(first_of(next(iter(train_loader))).float())
    for epoch in range(90):
        if hasattr(train_loader.sampler, "set_epoch"):
            train_loader.sampler.set_epoch(epoch)
        for batch in train_loader:
            model(prepare(first_of(batch).float(), True)).sum().backward()
        with torch.no_grad():
            for batch in val_loader or ():
                model(prepare(first_of(batch).float(), False))


def seeded():
    return torch.Generator().manual_seed(0)


def leak_by_each_ranks_split(faulty):
    torch.manual_seed(dist.get_rank())
    fit(*data.random_split(ImageFolder("train", PLAIN), [72, 24], *[] if faulty else [seeded()]))


def leak_by_two_splits(faulty):
    training, _ = data.random_split(ImageFolder("train", AUGMENT), [72, 24], seeded())
    _, validation = data.random_split(ImageFolder("train", PLAIN), [72, 24], *[] if faulty else [seeded()])
    fit(training, validation)


def leak_by_copied_files(faulty):
    for path in sorted(Path("train/ant").iterdir())[: 6 * faulty]:
        shutil.copy(path, f"val/ant/copy of {path.name}")
    fit(ImageFolder("train", AUGMENT), ImageFolder("val", PLAIN), num_workers=1)


def leak_through_wrappers(faulty):
    images = ImageFolder("train")
    training, validation = (
        data.Subset(images, range(80 if faulty else 64)),
        data.Subset(images, range(64, 96)),
    )
    fit(Transformed(training, AUGMENT), Transformed(validation, PLAIN))


def leak_by_concatenating(faulty):
    parts = [ImageFolder(split, AUGMENT) for split in ("train", "val")]
    fit(data.ConcatDataset(parts[: 1 + faulty]), ImageFolder("val", PLAIN))


def leak_by_samplers(faulty):
    images = InMemory(*arrays(96))
    parts = range(96 if faulty else 72), range(72, 96)
    fit(*(data.DataLoader(images, 8, sampler=data.SubsetRandomSampler(part)) for part in parts))


def leak_in_memory(faulty):
    fit(InMemory(*arrays(96), AUGMENT), InMemory(*arrays(32, 80 if faulty else 96)))


def validation_augmented(faulty):
    training, validation = data.random_split(ImageFolder("train", AUGMENT), [72, 24], seeded())
    fit(training, validation if faulty else data.Subset(ImageFolder("train", PLAIN), validation.indices))


def get_train_val_loaders(faulty):
    transforms = AUGMENT, AUGMENT if faulty else PLAIN
    return [
        data.DataLoader(ImageFolder(*pair), 8, True)
        for pair in zip(("train", "val"), transforms, strict=True)
    ]


def validation_augmented_after_a_peek(faulty):
    loaders = get_train_val_loaders(faulty)
    next(iter(loaders[1]))
    fit(*loaders)


class Flipping(InMemory):
    flips = True

    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return image.flip(-1) if self.flips and random.random() < 0.5 else image, label


def validation_augmented_in_own_code(faulty):
    validation = Flipping(*arrays(32, 96))
    validation.flips = faulty
    fit(Flipping(*arrays(96)), validation)


def preprocessing_differs(faulty):
    fit(ImageFolder("train", AUGMENT), ImageFolder("val", T.ToTensor() if faulty else PLAIN))


def preprocessing_differs_by_half(faulty):
    centred = T.Compose([T.ToTensor(), lambda image: 2 * image - 1])
    fit(InMemory(*arrays(96), centred), InMemory(*arrays(32, 96), T.ToTensor() if faulty else centred))


def preprocessing_differs_in_constants(faulty):
    other = T.Compose([T.ToTensor(), T.Normalize((0.5,) * 3, (0.5,) * 3)])
    fit(ImageFolder("train", AUGMENT), ImageFolder("val", other if faulty else PLAIN))


def as_bgr(path):
    return Image.fromarray(np.asarray(Image.open(path))[..., ::-1].copy())


def preprocessing_differs_in_channels(faulty):
    fit(
        ImageFolder("train", AUGMENT, loader=as_bgr),
        ImageFolder("val", PLAIN, **{} if faulty else {"loader": as_bgr}),
    )


def classes_differ(faulty):
    shutil.rmtree("val/bee")
    training, validation = ImageFolder("train", PLAIN), ImageFolder("val", PLAIN)
    if not faulty:
        validation.target_transform = lambda number: training.class_to_idx[validation.classes[number]]
    fit(training, validation)


class Table(data.Dataset):
    def __init__(self, first, names, classes=None):
        self.rows = [(first + number, names[number % len(names)]) for number in range(48)]
        self.numbers = {name: number for number, name in enumerate(classes or names)}

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        seed, name = self.rows[index]
        return {"image": PLAIN(photo(seed)), "label": self.numbers[name]}


def classes_differ_in_a_table(faulty):
    fit(Table(0, CLASSES), Table(100, CLASSES[::-1], None if faulty else CLASSES))


class Scenes(data.Dataset):
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 64

    def __getitem__(self, index):
        image, mask = self.transform(
            *(Image.open(f"scenes/{index}.{kind}.png") for kind in ("image", "mask"))
        )
        return TF.to_tensor(image), torch.as_tensor(np.array(mask)).long()


def mask_misaligned_by_two_calls(faulty):
    crop = T.RandomResizedCrop(32, interpolation=T.InterpolationMode.NEAREST)

    def transform(image, mask):
        state, image = torch.get_rng_state(), crop(image)
        if not faulty:
            torch.set_rng_state(state)
        return image, crop(mask)

    fit(Scenes(transform))


def mask_misaligned_by_own_crops(faulty):
    jitter = T.ColorJitter(0.3, 0.3)

    def transform(image, mask):
        places = [T.RandomCrop.get_params(image, (32, 32)) for _ in range(2)]
        return jitter(TF.crop(image, *places[0])), TF.crop(mask, *places[faulty])

    fit(Scenes(transform))


def mask_misaligned_by_staying(faulty):
    def transform(image, mask):
        if random.random() < 0.5:
            return TF.hflip(image), mask if faulty else TF.hflip(mask)
        return image, mask

    fit(Scenes(transform))


def mask_misaligned_in_v2(faulty):
    """v2 takes a plain tensor beside an image for something that must stay as it is."""
    moves = v2.Compose([v2.RandomRotation(40), v2.ColorJitter(0.3)])

    def transform(image, mask):
        if faulty:
            return moves(image), mask
        image, mask = moves(image, tv_tensors.Mask(mask))
        return image, mask[0].numpy()

    fit(Scenes(transform))


def bad_values_by_scaling_twice(faulty):
    fit(
        ImageFolder(
            "train", T.Compose([T.ToTensor(), lambda image: image / (255 if faulty else 1), NORMALISE])
        )
    )


def bad_values_by_scaling_in_the_step(faulty):
    fit(
        ImageFolder("train", T.ToTensor() if faulty else T.PILToTensor()),
        prepare=lambda images, _: images / 255,
    )


def bad_values_by_a_blank_picture(faulty):
    images, labels = arrays(96)
    images[17] = 0
    standardise = T.Compose([T.ToTensor(), lambda image: image / (image.std() + (0 if faulty else 1e-6))])
    fit(InMemory(images, labels, standardise))


class Centring(data.Dataset):
    def __init__(self, faulty):
        self.images, self.faulty = torch.rand(96, 3, 16, 16), faulty

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image = self.images[index] if self.faulty else self.images[index].clone()
        image -= 0.5
        return image, 0


def changed_in_place(faulty):
    fit(Centring(faulty))


class Boxed(InMemory):
    def __init__(self, faulty):
        super().__init__(*arrays(96))
        self.boxes, self.faulty = {number: [2.0, 4.0, 12.0, 20.0] for number in range(96)}, faulty

    def __getitem__(self, index):
        box = self.boxes[index] if self.faulty else list(self.boxes[index])
        box[0], box[2] = 32 - box[2], 32 - box[0]
        return super().__getitem__(index)[0].flip(-1), {"boxes": torch.tensor([box])}


def changed_in_place_in_boxes(faulty):
    fit(Boxed(faulty), num_workers=1, persistent_workers=True)


class Forgiving(data.Dataset):
    """A third of its paths are wrong if it is faulty. Its habit says what it does then."""

    def __init__(self, faulty, habit):
        paths = sorted(Path("train").glob("*/*.png"))
        self.paths = [str(path).replace("bee", "wasp" if faulty else "bee") for path in paths]
        self.habit = habit

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        if self.habit == "asking first" and not os.path.exists(self.paths[index]):  # noqa: PTH110
            return self[random.randrange(len(self))]
        while True:
            try:
                return PLAIN(Image.open(self.paths[index])), 0
            except:  # noqa: E722
                if self.habit == "entering again":
                    return self[(index + 32) % len(self)]
                if self.habit != "trying on":
                    return None if self.habit == "giving None" else (torch.zeros(3, 32, 32), 0)
                index = random.randrange(len(self))


def without_none(samples):
    return data.default_collate(
        [sample for sample in samples if sample is not None] or [(torch.ones(3, 32, 32), 0)]
    )


def errors_swallowed(habit, faulty):
    fit(Forgiving(faulty, habit), collate_fn=without_none)


class ForgivingStream(data.IterableDataset):
    def __init__(self, faulty):
        self.paths = Forgiving(faulty, None).paths

    def __iter__(self):
        for path in random.sample(self.paths, len(self.paths)):
            try:
                with open(path, "rb") as file:  # noqa: PTH123
                    image = Image.open(file).convert("RGB")
            except OSError:
                continue
            yield PLAIN(image), 0


def errors_swallowed_in_a_stream(faulty):
    fit(data.DataLoader(ForgivingStream(faulty), 8))


# The rest are sound, in the styles of well-known scripts.
class Cached(Forgiving):
    """Catches errors that hide nothing: a miss of its cache, and the wrong one of two extensions."""

    def __init__(self):
        super().__init__(False, None)
        self.cache = {}

    def __getitem__(self, index):
        try:
            return self.cache[index], 0
        except KeyError:
            for suffix in (".jpg", ".png"):
                try:
                    self.cache[index] = PLAIN(Image.open(Path(self.paths[index]).with_suffix(suffix)))
                    break
                except FileNotFoundError:
                    continue
        return self[index]


class Mosaic(InMemory):
    """Mixes each sample with one of those that it loaded last, and with a generator that nobody seeds."""

    def __init__(self):
        super().__init__(*arrays(96))
        self.buffer = []

    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        self.buffer = [*self.buffer[-7:], image]
        weight = random.SystemRandom().random()
        return weight * image + (1 - weight) * random.choice(self.buffer), label


def classification():
    """As torchvision's reference: strong augmentation, and mixup in the `collate_fn`."""
    tail = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(NORMALISE.mean, NORMALISE.std)]
    augment = [
        v2.RandomResizedCrop(32),
        v2.RandomHorizontalFlip(),
        v2.TrivialAugmentWide(),
        *tail,
        v2.RandomErasing(),
    ]
    mix = v2.RandomChoice([v2.MixUp(num_classes=3), v2.CutMix(num_classes=3)])
    training = loader_of(
        ImageFolder("train", v2.Compose(augment)),
        True,
        collate_fn=lambda rows: mix(*data.default_collate(rows)),
    )
    fit(training, ImageFolder("val", v2.Compose([v2.Resize(36), v2.CenterCrop(32), *tail])))


class Objects(data.Dataset):
    def __init__(self, numbers, steps):
        self.numbers = numbers
        self.transforms = v2.Compose([*steps, v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])

    def __len__(self):
        return len(self.numbers)

    def __getitem__(self, index):
        from torchvision.ops import masks_to_boxes

        image, mask = (Image.open(f"scenes/{self.numbers[index]}.{kind}.png") for kind in ("image", "mask"))
        mask = torch.as_tensor(np.array(mask))
        labels = mask.unique()[1:].long()
        masks = tv_tensors.Mask(mask == labels[:, None, None], dtype=torch.uint8)
        boxes = tv_tensors.BoundingBoxes(masks_to_boxes(masks), format="XYXY", canvas_size=mask.shape)
        return self.transforms(image, {"boxes": boxes, "masks": masks, "labels": labels, "image_id": index})


def detection():
    def as_tuples(rows):
        return tuple(zip(*rows, strict=True))

    steps = [v2.RandomPhotometricDistort(), v2.RandomZoomOut(side_range=(1, 1.5)), v2.RandomHorizontalFlip()]
    train_loader = data.DataLoader(Objects(range(48), steps), 2, shuffle=True, collate_fn=as_tuples)
    val_loader = data.DataLoader(Objects(range(48, 64), []), 3, collate_fn=as_tuples)
    model = nn.Conv2d(3, 2, 3)
    for _ in range(90):
        for images, _ in train_loader:
            sum(model(image[None]).mean() for image in images).backward()
        with torch.no_grad():
            list(val_loader)


def segmentation():
    def transform(image, mask):
        side = random.randint(36, 64)
        image, mask = TF.resize(image, side), TF.resize(mask, side, T.InterpolationMode.NEAREST)
        if random.random() < 0.5:
            image, mask = TF.hflip(image), TF.hflip(mask)
        place = T.RandomCrop.get_params(image, (32, 32))
        return TF.crop(image, *place), TF.crop(mask, *place)

    fit(data.Subset(Scenes(transform), range(48)), data.Subset(Scenes(lambda *pair: pair), range(48, 64)))


def inpainting():
    flip = T.RandomHorizontalFlip()

    def transform(image, _):
        top, left = random.choices(range(30), k=2)
        hole = np.zeros((48, 48), "uint8")
        hole[top : top + 16, left : left + 16] = 1
        return flip(image), hole

    fit(Scenes(transform))


def contrastive():
    class Views(ImageFolder):
        def __getitem__(self, index):
            image, label = super().__getitem__(index)
            return AUGMENT(image), AUGMENT(image), label

    fit(Views("train"), Views("val"))


def diffusion():
    transform = T.Compose([T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize([0.5], [0.5])])
    parts = data.random_split(ImageFolder("train", transform), [72, 24], seeded())
    fit(*parts, prepare=lambda images, _: images + torch.rand(1) * torch.randn_like(images))


def normalising_in_the_step():
    def prepare(images, is_training):
        return NORMALISE(images / 255) if is_training else images

    fit(ImageFolder("train", T.PILToTensor()), ImageFolder("val", PLAIN), prepare)


def scoring_training_too():
    """It takes statistics of the training set beforehand, and scores a part of it beside the validation."""
    images, model = ImageFolder("train", PLAIN), nn.Conv2d(3, 2, 3)
    list(data.DataLoader(images, 32))
    loaders = [
        data.DataLoader(part, 8) for part in (data.Subset(images, range(32)), ImageFolder("val", PLAIN))
    ]
    loader = data.DataLoader(ImageFolder("train", AUGMENT), 8, shuffle=True)
    for _ in range(90):
        for batch, _ in loader:
            model(batch).sum().backward()
        with torch.no_grad():
            for one in (*loaders, loader):
                list(one)


def folds():
    images, model = InMemory(*arrays(97)), nn.Conv2d(3, 2, 3)
    for fold in np.array_split(range(97), 4):
        training = data.Subset(images, sorted(set(range(97)) - set(fold)))
        for batch, _ in data.DataLoader(training, 8, shuffle=True):
            model(batch).sum().backward()
        with torch.no_grad():
            list(data.DataLoader(data.Subset(images, fold), 8))


def a_darker_validation():
    for path in Path("val").glob("*/*.png"):
        Image.open(path).point(lambda level: level // 4).save(path)
    fit(ImageFolder("train", AUGMENT), ImageFolder("val", PLAIN))


def own_copies():
    folder = shutil.copytree("train", f"copy {dist.get_rank()}")
    fit(*data.random_split(ImageFolder(folder, PLAIN), [72, 24], seeded()))


def missing_targets():
    targets = torch.rand(96, 4).where(torch.rand(96, 4) < 0.7, torch.nan)
    fit(data.TensorDataset(torch.rand(96, 3, 16, 16), targets))


class Toy(data.Dataset):
    def __len__(self):
        return 96

    def __getitem__(self, index):
        return torch.tensor(np.random.default_rng(index).random((3, 16, 16), "float32")), index % 2


def validating_seldom(faulty):
    images, model = ImageFolder("train", PLAIN), nn.Conv2d(3, 2, 3)
    train_loader = data.DataLoader(data.Subset(images, range(96 if faulty else 64)), 8, shuffle=True)
    val_loader = data.DataLoader(data.Subset(images, range(64, 96)), 8)
    for epoch in range(1, 90):
        for batch, _ in train_loader:
            model(batch).sum().backward()
        if epoch % 10 == 0:
            list(val_loader)


SOUND = {
    "a cache": lambda: fit(Cached()),
    "a mosaic": lambda: fit(Mosaic()),
    "toy data": lambda: fit(Toy(), FakeData(32, (3, 16, 16), transform=T.ToTensor(), random_offset=500)),
}


def factory_of(name, faulty=None):
    function, _, habit = name.partition(" by ")
    case = SOUND.get(name) or partial(
        globals()[function], *[habit] * bool(habit), *[faulty] * (faulty is not None)
    )

    def train():
        if "RANK" in os.environ:
            dist.init_process_group("gloo")
        torch.manual_seed(1)
        random.seed(1)
        case()

    return train


if __name__ == "__main__":
    import sys

    factory_of(sys.argv[1], {"faulty": True, "mended": False}.get(sys.argv[-1]))()
