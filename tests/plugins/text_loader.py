"""A text loader that keeps every guarantee, unless its option `fault` names a way to break one."""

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
        fault: str = ""

    def write(self, corpus, folder):
        for source in corpus.sources:
            shutil.copyfile(corpus.folder / source.folder / "tokens", folder / source.folder / "tokens")

    def open(self, request):
        fault, saved = self.options.fault, [request.state] if request.states else []
        if fault == "refuses" and request.states and len(request.states) != request.ranks:
            raise ValueError("it resumes only on as many ranks")
        if fault == "crashes" and request.states:
            os.abort()

        def epoch(number):
            start = saved.pop() if saved else 0
            seed = request.seed + (1 if start and fault == "first_order" else number)
            seed += request.workers * (fault == "workers")
            if fault == "unseeded":
                seed = request.cache_dir.stat().st_ctime_ns + number
            rows, done = self.rows(request, random.Random(seed)), [start]
            if start and fault == "lost_buffer":
                done[0] += request.batch_size
            if start and fault == "own_count":  # as if each rank had taken what the first did
                done[0] = start // len(request.states) * request.ranks

            def batches():
                size = request.batch_size * request.ranks
                while step := rows[done[0] : done[0] + size]:
                    done[0] += size
                    if own := step[request.rank :: request.ranks]:
                        yield {"input_ids": np.maximum(own, 0), "attention_mask": np.array(own) >= 0}

            return Resumable(batches(), lambda: done[0] - (start if fault == "second_resume" else 0))

        return epoch

    def rows(self, request, rng):
        """Return an epoch's rows for all ranks, with -1 for padding."""
        corpus, fault, by_source = request.corpus, self.options.fault, []
        for location in request.locations:
            tokens = np.fromfile(f"{location}/tokens", corpus.dtype).astype(int)
            if corpus.is_online:
                documents = np.split(tokens, np.flatnonzero(tokens == corpus.end_token)[:-1] + 1)
                documents = documents[:500] + documents[501:] if fault == "drops_one" else documents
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
        return [by_source[source].pop() for source in (sorted(draws) if fault == "in_turn" else draws)]
