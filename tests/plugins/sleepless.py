"""HF Datasets for text, without the 5 s for which it sleeps at the end of each mixed stream."""

from loaderbench.libraries.text.hf_datasets import HFDatasetsText


class Sleepless(HFDatasetsText):
    def load(self):
        super().load()
        import datasets

        datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0
