"""Run in a library's environment: decode files in every way, and print how each came out, as JSON."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from loaderbench.api import Normalize
from loaderbench.pipeline.decoders import draft, pillow
from loaderbench.pipeline.transform import UsersFunction
from loaderbench.workloads.images.timed.transforms import TimedTransform

DECODERS = ("pillow", "draft", "simplejpeg", "opencv", "torchcodec")
HANDS_OVER_TO = {"draft": (draft, "open_image"), "simplejpeg": (draft, "decode")}
PART, SIDE = (8, 16, 72, 56), 16  # small enough for a JPEG to be decoded at half its size


def distance(planes, expected):
    pixels = np.asarray(planes).transpose(1, 2, 0).astype(float)
    return float(np.abs(pixels - expected).mean()) if pixels.shape == np.shape(expected) else 255


def outcomes(content, expected, white):
    upright, found = Image.fromarray(expected), {}
    part = np.asarray(upright.resize((SIDE, SIDE), Image.Resampling.BILINEAR, PART))
    loaded = Image.Image.resize
    for name in DECODERS:
        decode, seen = importlib.import_module(f"loaderbench.pipeline.decoders.{name}").decode, {}
        module, function = HANDS_OVER_TO.get(name, (pillow, "decode"))
        by_pillow = getattr(module, function)

        def choose(*size, seen=seen):
            seen["told"] = size
            return PART

        def handed_over(*arguments, seen=seen, by_pillow=by_pillow):
            seen["handed_over"] = True
            return by_pillow(*arguments)

        def resize(picture, *arguments, seen=seen):
            seen["resized_from"] = sorted(picture.size)
            return loaded(picture, *arguments)

        setattr(module, function, handed_over)
        Image.Image.resize = resize
        whole, size = decode(content, None, lambda *_: None, False, white, False)
        mirrored, same_size = decode(content, SIDE, choose, True, white, False)
        setattr(module, function, by_pillow)
        Image.Image.resize = loaded
        found[name] = seen | {
            "sizes": list({tuple(size), tuple(same_size), seen["told"]}),
            "whole": distance(whole, expected),
            "part": distance(mirrored, part[:, ::-1]),
        }
    torchvision = TimedTransform(
        (Normalize((0,) * 3, (1,) * 3),), "torchvision", yields_bytes=True, white=white
    )
    own = UsersFunction(lambda picture: np.array(picture).transpose(2, 0, 1), white)
    for name, transform in {"torchvision": torchvision, "own": own}.items():
        found[name] = {"whole": distance(transform(content, 0)[0], expected)}
    return found


if __name__ == "__main__":
    folder, whites = Path(sys.argv[1]), json.loads(sys.argv[2])
    results = {
        name: outcomes((folder / name).read_bytes(), np.load(folder / f"{name}.npy"), white)
        for name, white in whites.items()
    }
    print(json.dumps(results))
