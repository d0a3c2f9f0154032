"""A loader that saves its place as a number of samples, and may get that wrong."""

from dataclasses import dataclass

from loaderbench import Resumable
from loaderbench.libraries.pytorch import ImageFiles, PyTorch
from loaderbench.libraries.shared.loading import collate, rank_order


class Resuming(PyTorch):
    resumes = "By a count"

    @dataclass(frozen=True)
    class Options(PyTorch.Options):
        error: int = 0
        forgets: bool = False  # where it had been resumed

    def open(self, request):
        files = ImageFiles(request)

        def epoch(number):
            order, state = rank_order(len(files), request, number), dict(request.state or {"done": 0})

            forgotten = state["done"] * self.options.forgets

            def batches():
                while rows := order[state["done"] : state["done"] + request.batch_size]:
                    state["done"] += len(rows)
                    yield collate(files.items_at(rows))

            return Resumable(batches(), lambda: {"done": state["done"] + self.options.error - forgotten})

        return epoch
