"""Hold what the paper reports for each claim, and the experiment whose figure shows it.

The paper printed few numbers, and its raw results are lost, so most of these only say what it found.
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
    1: Reported("The gaps were wide on CIFAR-10, and narrow on COCO.", "fig4", includes_step=True),
    2: Reported("The model took most of COCO's time.", "fig5"),
    3: Reported("CIFAR-10 was about 200 times as fast.", "fig5"),
    4: Reported("Nearly every step to a larger batch gained.", "fig4", includes_step=True),
    5: Reported("Some steps to more workers gained, and others did not.", "fig6"),
    6: Reported("FFCV got slower with each worker.", "fig6"),
    7: Reported("A second worker gained nothing.", "fig6", OTHER_LOADER),
    8: Reported("It added about 40% to the speed.", "fig7"),
    9: Reported("Torchdata had less speed on two than on one.", "fig7"),
    10: Reported("FFCV was over twice as fast on two GPUs.", "fig7"),
    11: Reported("Most were a little faster.", "fig8"),
    12: Reported("FFCV had about half its speed.", "fig8"),
    13: Reported("The order was nearly the same.", "fig8"),
    14: Reported("Most speeds were unchanged.", "fig9"),
    15: Reported("Both lost much of their speed.", "fig9", OTHER_FILTER),
    16: Reported("Neither lost any speed.", "coco_filter", OTHER_FILTER),
    17: Reported("It was too slow to run on COCO.", "fig9", OTHER_FILTER),
    18: Reported("Most libraries read everything.", "remote_filter"),
    19: Reported("Deep Lake took 13% longer than from a disk.", "fig10", OTHER_LOADER),
    20: Reported("Both lost far more than Deep Lake.", "fig10", OTHER_LOADER),
    21: Reported("MinIO added nearly twice the time that S3 did.", "fig10"),
    22: Reported("It put that factor of nearly 2 down to latency.", "fig10"),
    23: Reported("It was much slower for all libraries.", "fig2", includes_step=True),
    24: Reported("The two were strongly correlated.", "fig3"),
    25: Reported("The gaps were small.", "fig6", includes_step=True),
    26: Reported(
        "Its Table 1 lists what each library can do.",
        None,
        "today's libraries, where the table is of those of 2022",
    ),
}
