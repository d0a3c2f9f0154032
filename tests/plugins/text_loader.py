"""A text loader that keeps every guarantee, unless its option `faults` names ways to break some."""

import os
import random
import shutil
from dataclasses import dataclass

import numpy as np

from loaderbench import Resumable
from loaderbench.libraries.text import TextLibrary


class Faulty(TextLibrary):
    resumes = "By a count of rows"
    write_options = ()
    refusals = ("only on as many ranks",)

    @dataclass(frozen=True)
    class Options(TextLibrary.Options):
        faults: str = ""

    def write(self, corpus, folder):
        for source in corpus.sources:
            shutil.copyfile(corpus.folder / source.folder / "tokens", folder / source.folder / "tokens")

    def open(self, request):
        faults, saved = self.options.faults.split("-"), [request.state] if request.states else []
        if "refuses" in faults and request.states and len(request.states) != request.ranks:
            raise ValueError("it resumes only on as many ranks")
        if "crashes" in faults and request.states:
            os.abort()

        def epoch(number):
            start = saved.pop() if saved else 0
            seed = request.seed + (1 if start and "first_order" in faults else number)
            seed += request.workers * ("workers" in faults)
            if "unseeded" in faults:
                seed = request.cache_dir.stat().st_ctime_ns + number
            rows, done = self.rows(request, random.Random(seed)), [start]
            if start and "lost_buffer" in faults:
                done[0] += request.batch_size
            if start and "own_count" in faults:  # as if each rank had taken what the first did
                done[0] = start // len(request.states) * request.ranks

            def batches():
                size = request.batch_size * request.ranks
                while step := rows[done[0] : done[0] + size]:
                    done[0] += size
                    if own := step[request.rank :: request.ranks]:
                        yield {"input_ids": np.maximum(own, 0), "attention_mask": np.array(own) >= 0}

            return Resumable(batches(), lambda: done[0] - (start if "second_resume" in faults else 0))

        return epoch

    def rows(self, request, rng):
        """Return an epoch's rows for all ranks, with -1 for padding."""
        corpus, faults, by_source = request.corpus, self.options.faults.split("-"), []
        for location in request.locations:
            tokens = np.fromfile(f"{location}/tokens", corpus.dtype).astype(int)
            if corpus.is_online:
                documents = np.split(tokens, np.flatnonzero(tokens == corpus.end_token)[:-1] + 1)
                documents = documents[:500] + documents[501:] if "drops_one" in faults else documents
                tokens = np.concatenate(rng.sample(documents, len(documents)))
                tokens = np.r_[tokens, np.full(-len(tokens) % corpus.length, -1)]
            rows = list(tokens[: len(tokens) // corpus.length * corpus.length].reshape(-1, corpus.length))
            by_source.append(rng.sample(rows, len(rows)))
        if not request.is_mixed:
            return by_source[0]
        count = int(
            0.8 * min(len(rows) / weight for rows, weight in zip(by_source, request.weights, strict=True))
        )
        draws = rng.choices(range(len(by_source)), request.weights, k=count)
        return [by_source[source].pop() for source in (sorted(draws) if "in_turn" in faults else draws)]
