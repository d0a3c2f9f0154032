"""List the set-ups that are worth measuring on the user's data, with the likeliest gains first."""

from typing import NamedTuple

from loaderbench.advise.choice import PIXEL_CHANGING_DECODER, Setup, has_own_operators
from loaderbench.advise.question import DATASET, Question
from loaderbench.libraries import BASELINE, built_in
from loaderbench.libraries.shared.loose_files import LooseFiles
from loaderbench.workloads.images.advice.sizing import AS_JPEG, SMALLER, Sizing

# Where JPEGs take this share of the decoding, their decoders may gain. Under the next, re-encoding may.
MANY_JPEGS, NEARLY_ALL_JPEGS = 0.5, 0.8
# From so many times the output's side, some crops can be decoded at half their size, and then most can.
SOME_REDUCE, MOST_REDUCE = 1.5, 4


class Offer(NamedTuple):
    """Describes a change to the choice that also changes the pixels, and is therefore never chosen."""

    key: str  # of a config, and with dashes the option of `loaderbench export`
    value: str | int
    setup: Setup
    dataset: str = DATASET


def dataloader_setups(question: Question, sizing: Sizing) -> list[Setup]:
    """Return the ways to set up the DataLoader that need no package, from the most usual."""
    ways = [("stock", "pillow"), ("tuned", "pillow")]
    if not question.found.settings.function:
        ways.insert(0, ("stock", "torchvision"))
    if _may_change_decoder(question, sizing) and sizing.shrinking >= SOME_REDUCE:
        ways.append(("tuned", "draft"))
    return [Setup(BASELINE, question.cores_per_rank, *way) for way in ways]


def decoder_setups(question: Question, sizing: Sizing) -> list[Setup]:
    """Return the DataLoader with the decoders of other packages. TorchCodec gains by its resize."""
    if not _may_change_decoder(question, sizing):
        return []
    is_resizing_dear = question.found.settings.size and sizing.shrinking < MOST_REDUCE
    decoders = ["torchcodec", "simplejpeg"] if is_resizing_dear else ["simplejpeg", "torchcodec"]
    return [Setup(BASELINE, question.cores_per_rank, "tuned", decoder) for decoder in decoders]


def library_setups(question: Question, decoder: str, *, is_cached: bool) -> list[Setup]:
    """Return the other libraries that keep the pixels, in the user's order if they were named.

    Otherwise those with operators of their own come first, since all others decode alike. Few large files
    gain where storage is slow, and loose ones ask less of the user where it is not.
    """

    def turn(library: str) -> tuple[bool, bool]:
        return not has_own_operators(library), issubclass(built_in(library), LooseFiles) != is_cached

    others = [name for name in question.libraries if name != BASELINE and not built_in(name).changes_pixels]
    ordered = others if question.names_libraries else sorted(others, key=turn)
    return [Setup.of_library(library, question.cores_per_rank, decoder) for library in ordered]


def offers_for(question: Question, sizing: Sizing, choice: Setup, *, is_fed: bool) -> list[Offer]:
    """Return the offers. Once the accelerator is fed, only a library that the user named is among them."""
    offers = []
    for library in (name for name in question.libraries if built_in(name).changes_pixels):
        setup = Setup.of_library(library, choice.workers, choice.decoder)
        offers.append(Offer("library", library, setup))
    if is_fed:
        return offers
    if sizing.store_size:
        offers.append(Offer("store_size", sizing.store_size, choice, SMALLER))
    if sizing.jpeg_share < NEARLY_ALL_JPEGS:
        offers.append(Offer("store_format", "jpeg", choice, AS_JPEG))
    is_resized_by_decoder = question.found.settings.size and not has_own_operators(choice.library)
    if is_resized_by_decoder and _may_change_decoder(question, sizing):
        setup = choice._replace(decoder=PIXEL_CHANGING_DECODER)
        offers.append(Offer("decoder", setup.decoder, setup))
    return offers


def _may_change_decoder(question: Question, sizing: Sizing) -> bool:
    return not question.found.settings.function and sizing.jpeg_share >= MANY_JPEGS
