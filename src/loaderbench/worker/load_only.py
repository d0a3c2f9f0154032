"""The library process that imports an adapter and a transform and does no more, to learn their files."""

from loaderbench.api import Step
from loaderbench.worker.child import AdapterCode, receive, supervise


def load(code: AdapterCode | None, steps: tuple[Step, ...]) -> None:
    if code:
        code.load()
    if steps:
        from loaderbench.worker.transforms import TimedTransform

        TimedTransform(steps)


if __name__ == "__main__":
    scratch, arguments = receive()
    supervise(scratch, lambda _: load(*arguments))
