"""Hold what the paper reports for each claim, and the experiment whose figure shows it.

The paper printed few numbers, and its raw results are lost, so most of these are its words.
"""

from typing import NamedTuple

OTHER_LOADER = "Deep Lake 4 in a DataLoader, where the paper had a closed C++ loader"
OTHER_FILTER = "a filter that reads labels alone, where the paper's code decoded every image"


class Reported(NamedTuple):
    result: str
    experiment: str | None
    proxy: str = ""  # what always takes the place of the paper's own subject
    includes_step: bool = False  # whether the GPU's step is likely a large part of the paper's result


REPORTED = {
    1: Reported("wide gaps on CIFAR-10, narrow ones on COCO", "fig4", includes_step=True),
    2: Reported("the model takes most of COCO's time", "fig5"),
    3: Reported("about 200 times", "fig5"),
    4: Reported("nearly all steps gain", "fig4", includes_step=True),
    5: Reported("some steps gain, others do not", "fig6"),
    6: Reported("slower with each worker", "fig6"),
    7: Reported("no gain from a second worker", "fig6", OTHER_LOADER),
    8: Reported("about +40%", "fig7"),
    9: Reported("under 1 times", "fig7"),
    10: Reported("over 2 times", "fig7"),
    11: Reported("a little over 1 times", "fig8"),
    12: Reported("about 0.5 times", "fig8"),
    13: Reported("nearly the same order", "fig8"),
    14: Reported("most are unchanged", "fig9"),
    15: Reported("a large loss for both", "fig9", OTHER_FILTER),
    16: Reported("no loss for either", "coco_filter", OTHER_FILTER),
    17: Reported("too slow to run on COCO", "fig9", OTHER_FILTER),
    18: Reported("most read everything", "remote_filter"),
    19: Reported("+13%", "fig10", OTHER_LOADER),
    20: Reported("both lose far more than Deep Lake", "fig10", OTHER_LOADER),
    21: Reported("nearly 2 times", "fig10"),
    22: Reported("nearly 2 times, put down to latency", "fig10"),
    23: Reported("much slower for all", "fig2", includes_step=True),
    24: Reported("a strong correlation", "fig3"),
    25: Reported("small gaps", "fig6", includes_step=True),
    26: Reported("its Table 1", None, "today's libraries, where the table is of those of 2022"),
}
