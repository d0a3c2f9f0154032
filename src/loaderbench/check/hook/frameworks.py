"""Have Lightning and the Trainer of transformers validate, though the check's epochs are too short."""

from typing import Any

from loaderbench.check.hook.iterating import REAL_BATCHES
from loaderbench.check.hook.origins import TRAINER_AT
from loaderbench.check.hook.places import users_line
from loaderbench.check.patching import Function, around_import


def hook_frameworks() -> None:
    for package in ("lightning.pytorch", "pytorch_lightning"):
        loop = f"{package}.loops.training_epoch_loop:_TrainingEpochLoop"
        around_import(f"{loop}._should_check_val_fx", _should_validate)
    around_import("transformers.trainer_callback:DefaultFlowCallback.on_epoch_end", _end_epoch)
    around_import("transformers.trainer:Trainer.__init__", _make_trainer)


def _should_validate(original: Function, loop: Any, *arguments: Any, **keywords: Any) -> bool:
    is_due = loop.batch_progress.is_last_batch or loop.batch_idx + 1 == REAL_BATCHES
    return bool(original(loop, *arguments, **keywords) or (is_due and loop.trainer.enable_validation))


def _end_epoch(original: Function, callback: Any, args: Any, state: Any, control: Any, **others: Any) -> Any:
    strategy = getattr(args, "eval_strategy", None) or getattr(args, "evaluation_strategy", "no")
    control.should_evaluate = control.should_evaluate or strategy != "no"
    return original(callback, args, state, control, **others)


def _make_trainer(original: Function, trainer: Any, *arguments: Any, **keywords: Any) -> None:
    vars(trainer)[TRAINER_AT] = users_line()
    original(trainer, *arguments, **keywords)
