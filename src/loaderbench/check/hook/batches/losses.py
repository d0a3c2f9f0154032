"""Read what a step's loss was asked to predict from the graph that `backward` is about to walk."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from loaderbench.check.facts import IGNORED, LossTargets

MOST_NODES, MOST_TARGETS = 200, 300_000
NO_REDUCTION = 0


def targets_of(losses: list[Any]) -> Iterator[LossTargets]:
    """Yield the targets of each cross-entropy near the graph's end. A compiled or fused one shows none."""
    waiting, seen = deque(loss.grad_fn for loss in losses), set[Any]()
    while waiting and len(seen) < MOST_NODES:
        if (node := waiting.popleft()) is None or node in seen:
            continue
        seen.add(node)
        if not node.name().startswith("NllLoss"):
            waiting.extend(earlier for earlier, _ in node.next_functions)
        elif (targets := node._saved_target.flatten()).numel() <= MOST_TARGETS:
            # torch hands a negative index over as an unsigned one.
            ignored = (node._saved_ignore_index + 2**63) % 2**64 - 2**63
            counted = targets.masked_fill(targets == ignored, IGNORED)
            yield LossTargets(counted.tolist(), node._saved_reduction == NO_REDUCTION)
