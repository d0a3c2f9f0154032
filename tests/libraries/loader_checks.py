"""Checks of the DataLoader's exports. test_make_loader.py runs them in PyTorch's environment."""

import importlib.util
import os
import sys
import traceback
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader, Dataset


def script_in(folder):
    """Import one export, in place of any other."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "loader"]:
        del sys.modules[name]
    spec = importlib.util.spec_from_file_location("use_loader", f"{folder}/use_loader.py")
    sys.modules["use_loader"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def whole_pass(loader):
    images, targets = zip(*((images.clone(), targets) for images, targets in loader), strict=True)
    assert len(images) == len(loader)
    return torch.cat(images), torch.cat(targets)


def indexes_on_rank(loader, rank, ranks):
    with mock.patch.dict(os.environ, RANK=str(rank), WORLD_SIZE=str(ranks)):
        loader.sampler.set_epoch(0)
        batches = list(loader.batch_sampler)
        assert len(loader) == len(batches)
    return [index for batch in batches for index in batch]


def check_the_transform_gets_exactly_the_pixels_of_pillow():
    loader = script_in("mixed").make_loader("val", batch_size=1, transform=np.array)
    assert len(loader) > 25
    for (path, _), ([pixels], _) in zip(loader.dataset.files, loader, strict=True):
        assert np.array_equal(pixels, ImageOps.exif_transpose(Image.open(path)).convert("RGB")), path


def check_one_raw_value_of_deep_images_has_one_result():
    script = script_in("deep")
    for split in ("train", "val"):
        images, _ = whole_pass(script.make_loader(split, transform=np.array))
        assert (len(images), images[:, 0, 0].unique().tolist()) == (4, [50]), images[:, 0, 0]


def check_it_is_a_dataloader_of_floats_and_labels_that_a_model_takes():
    script = script_in("mixed")
    for loader in (script.make_loader(), script.make_loader("val")):
        assert isinstance(loader, DataLoader) and isinstance(loader.dataset, Dataset)
        images, targets = whole_pass(loader)
        assert (images.dtype, images.shape[1:], targets.dtype) == (torch.float32, (3, 32, 32), torch.int64)
        assert abs(images.mean()) < 0.5 and 0.2 < images.std() < 1.5
        assert sorted(targets.tolist()) == sorted(target for _, target in loader.dataset.files)
    assert type(script.make_loader(transform=np.array)) is DataLoader
    assert loader.dataset.classes == {0: "cat", 1: "dog"}


def check_the_seed_decides_the_order_and_the_draws_and_each_pass_is_new():
    script = script_in("mixed")
    for workers in (0, 2):
        first, again, other = (script.make_loader(seed=seed, workers=workers) for seed in (1, 1, 2))
        passes = [whole_pass(loader) for loader in (first, first, again, again, other)]
        for part in (0, 1):
            same = [
                torch.equal(passes[a][part], passes[b][part]) for a, b in ((0, 2), (1, 3), (0, 1), (0, 4))
            ]
            assert same == [True, True, False, False], (workers, same)


def check_validation_is_not_augmented():
    for folder in ("mixed", "own"):
        loader = script_in(folder).make_loader("val")
        assert torch.equal(whole_pass(loader)[0], whole_pass(loader)[0])


def check_validation_has_the_size_and_the_scale_of_the_users_transform():
    script = script_in("own")
    loader = script.make_loader("val", batch_size=1, workers=0)
    picture = Image.open(loader.dataset.files[0][0])
    expected = torch.tensor(picture.resize((40, 40), Image.BILINEAR, (16, 4, 79, 67)).getpixel((20, 20)))
    [image], _ = next(iter(loader))
    assert image.shape == (3, 40, 40)
    torch.testing.assert_close(image[:, 20, 20], (expected / 255 - 0.5) / 0.25, atol=0.02, rtol=0)


def check_validation_does_not_guess_where_the_users_transform_swaps_the_channels():
    script = script_in("own")
    swapping = script.UsersFunction(
        lambda image: torch.from_numpy(np.array(image.resize((8, 8)))).T.flip(0) / 255
    )
    try:
        script.without_augmentation(swapping)
    except ValueError as error:
        assert "transform=" in str(error)
    else:
        raise AssertionError("it was taken for RGB")


def check_an_object_with_two_arguments_gets_the_files_bytes_and_the_target():
    class Plain:
        def __call__(self, content, target):
            return torch.tensor([len(content), target]), target

    class Module(torch.nn.Module):
        forward = Plain.__call__

    for transform in (Plain(), Module()):
        loader = script_in("mixed").make_loader("val", workers=0, transform=transform)
        expected = [[Path(path).stat().st_size, target] for path, target in loader.dataset.files]
        assert whole_pass(loader)[0].tolist() == expected


def check_ranks_that_start_later_share_training_evenly_and_validate_each_sample_once():
    script = script_in("mixed")
    training, validation = script.make_loader(), script.make_loader("val")
    count = len(training.dataset)
    assert count % 4
    shares = [indexes_on_rank(training, rank, 4) for rank in range(4)]
    assert (set(map(len, shares)), set().union(*shares)) == ({count // 4 + 1}, set(range(count)))
    assert sorted(index for rank in range(4) for index in indexes_on_rank(validation, rank, 4)) == [
        *range(count)
    ]


def check_boxes_follow_their_image():
    script = script_in("boxes")
    for split in ("train", "val"):
        for images, targets in script.make_loader(split):
            for image, target in zip(images, targets, strict=True):
                rows, columns = torch.nonzero(image[1] > 0.3).T
                white = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
                assert image.shape == (3, 640, 640) and (target["boxes"] - white).abs().max() < 12
                assert script.CLASSES[int(target["labels"])] == ("cat" if image[0, 0, 0] > 0 else "dog")


def check_each_node_makes_its_own_copy_and_reads_that():
    script = script_in("copying")
    for node in (1, 0):  # the second does not wait for the first
        script.STORE = f"disk of node {node}"
        with mock.patch.dict(os.environ, RANK=str(node), NODE_RANK=str(node), WORLD_SIZE="2"):
            loader = script.make_loader(workers=0)
            assert len(whole_pass(loader)[1]) == 3
        assert all(
            Path(path).is_relative_to(Path(script.STORE).absolute()) for path, _ in loader.dataset.files
        )


def check_a_file_that_is_gone_or_damaged_is_an_error_that_names_it():
    loader = script_in("copying").make_loader("val", workers=0)
    path = Path(loader.dataset.files[1][0])
    for harm in (lambda: path.write_bytes(path.read_bytes()[:700]), path.unlink):
        harm()
        try:
            whole_pass(loader)
        except OSError:
            assert str(path) in traceback.format_exc()
        else:
            raise AssertionError("it was dropped")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        try:
            globals()[name]()
            print(name, "passed")
        except Exception:
            traceback.print_exc()
