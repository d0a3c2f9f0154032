"""Look into the first batches of each loader, and at what the script's step does with them."""

from collections import Counter
from functools import partial
from typing import Any

import torch

from loaderbench.check.facts import BatchBytes, ImageSize, LossIsFinite, StepDraws, Tokens, Vocabulary
from loaderbench.check.hook import tokenizers
from loaderbench.check.hook.batches.losses import targets_of
from loaderbench.check.hook.batches.model_inputs import ModelInput
from loaderbench.check.hook.batches.pictures import picture_of
from loaderbench.check.hook.batches.tokens import tokens_in
from loaderbench.check.hook.batches.values import not_finite_in, samples_in, values_of
from loaderbench.check.hook.fields import Fields, columns_of, planes_of
from loaderbench.check.hook.hashing import leaves
from loaderbench.check.hook.obstacles import noting_failure
from loaderbench.check.hook.rank import OpenPass
from loaderbench.check.observations import BatchNote
from loaderbench.check.settings import CheckSettings

INSPECTED_BATCHES, SAMPLES_A_BATCH = 20, 12
PICTURES, SHOWN_ROWS = 12, 4
# A framework may fetch this many batches before it makes the step of the first.
MOST_STEPS_AHEAD = 64
WHAT = "what the batches hold"


class Inspector:
    def __init__(self, settings: CheckSettings) -> None:
        self._settings = settings
        self._batches: Counter[str] = Counter()  # these two count by the loader's name
        self._pictures: Counter[str] = Counter()
        self._model_input = ModelInput()
        self._before_step: tuple[OpenPass, list[bytes]] | None = None
        self._of_tokens: OpenPass | None = None  # whose losses are read
        self._losses_to_read = 0
        self._not_finite: OpenPass | None = None
        self._losses_to_test = 0

    def look_into(self, batch: Any, note: BatchNote, current: OpenPass) -> None:
        """Log the facts of a batch that the script is about to get."""
        with noting_failure(self._settings.folder, WHAT):
            columns = columns_of(batch, note.samples)
            for fact in not_finite_in(columns, note.indexes):
                current.add(fact)
                if torch.is_grad_enabled():
                    self._not_finite, self._losses_to_test = current, MOST_STEPS_AHEAD
            name = current.seen.loader.name
            self._batches[name] += 1
            if self._batches[name] <= INSPECTED_BATCHES:
                current.add(BatchBytes(_bytes_in(batch)))
                self._look_at_inputs(columns, current)
                self._look_at_tokens(columns, note, current)
                self._before_step = current, _generator_states()

    def _look_at_inputs(self, columns: Fields, current: OpenPass) -> None:
        samples, name = samples_in(columns, SAMPLES_A_BATCH), current.seen.loader.name
        values = list(filter(None, map(values_of, samples)))
        current.add(*values)
        if values and values[0].is_image:
            current.add(ImageSize(*planes_of(samples[0][values[0].field]).shape[1:]))
            self._model_input.expect(partial(self._look_at_models_input, current))
        if self._settings.keeps_samples:
            # A few of each batch, since an unshuffled loader's first holds one class.
            wanted = min(PICTURES // 3, PICTURES - self._pictures[name])
            pictures = list(filter(None, map(picture_of, samples[:wanted])))
            self._pictures[name] += len(pictures)
            current.add(*pictures)

    def _look_at_models_input(self, current: OpenPass, images: Any) -> None:
        with noting_failure(self._settings.folder, WHAT):
            values = filter(None, (values_of({"": image}) for image in images[:SAMPLES_A_BATCH]))
            current.add(*(one._replace(is_at_model=True) for one in values))

    def _look_at_tokens(self, columns: Fields, note: BatchNote, current: OpenPass) -> None:
        if not (tokens := tokens_in(columns, note.samples)):
            return
        current.add(tokens)
        if torch.is_grad_enabled():
            self._of_tokens = current
            self._losses_to_read = min(self._losses_to_read + 1, MOST_STEPS_AHEAD)
        if tokenizer := tokenizers.tokenizer_for(max(map(max, tokens.ids))):
            current.add(tokenizers.describe(tokenizer))
            if self._settings.keeps_samples and self._batches[current.seen.loader.name] <= SHOWN_ROWS:
                current.add(_vocabulary_of(tokens, tokenizer))

    def after_step(self, current: OpenPass | None) -> None:
        """Take note that the script asks for another batch. Beginning a pass draws a seed, and is no step."""
        self._model_input.forget()
        earlier, self._before_step = self._before_step, None
        if earlier and earlier[0] is current and earlier[1] != _generator_states():
            earlier[0].add(StepDraws())

    def before_backward(self, losses: Any) -> None:
        given = losses if isinstance(losses, list | tuple) else [losses]
        tensors = [loss for loss in given if isinstance(loss, torch.Tensor)]
        with noting_failure(self._settings.folder, WHAT):
            if self._not_finite and self._losses_to_test:
                self._losses_to_test -= 1
                self._not_finite.add(LossIsFinite(all(loss.isfinite().all() for loss in tensors)))
            if self._of_tokens and self._losses_to_read:
                self._losses_to_read -= 1
                self._of_tokens.add(*targets_of(tensors))


def _bytes_in(batch: Any) -> int:
    tensors = (leaf for leaf in leaves(batch) if isinstance(leaf, torch.Tensor))
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def _generator_states() -> list[bytes]:
    on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    return [bytes(generator.get_state().tolist()) for generator in (torch.default_generator, *on_gpus)]


def _vocabulary_of(tokens: Tokens, tokenizer: Any) -> Vocabulary:
    rows = [*tokens.ids[:SHOWN_ROWS], *(tokens.labels or ())[:SHOWN_ROWS]]
    shown = sorted({token for row in rows for token in row if 0 <= token < len(tokenizer)})
    return Vocabulary({token: tokenizers.text_of(token, tokenizer) for token in shown})
