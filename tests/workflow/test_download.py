"""The workflow downloads, on request and by itself, from a server on loopback."""

import shutil

from archives import serving_archives

from loaderbench.datasets import cifar10, coco


def test_downloads_replace_the_stand_ins_and_are_made_once(folder):
    def configure():
        grid = {"dataset": list(datasets), "workers": 0}
        return folder.configure(libraries=["pytorch"], datasets=datasets, experiments={"mine": grid})

    with serving_archives() as server:
        datasets = {
            "cifar10": {"archives": [server.offer(cifar10, "train", "gztar")]},
            "coco": {"archives": [server.offer(coco, "val", "zip")]},
        }
        assert "100%" in configure().run("download")
        assert server.starts == [0, 0]

        # A run downloads what it lacks, and then has nothing to do.
        datasets["lacking"] = datasets["coco"] | {"kind": "coco", "path": "lacking", "if_missing": "download"}
        configure().run("summarise")
        rows = [(row["provenance"], row["samples"], row["status"]) for row in folder.table()]
        assert rows == [("real", "10", "ok")] * 3
        assert "Nothing to be done" in folder.run("summarise")

        # Asked again, it fetches only what has been deleted since.
        shutil.rmtree(folder.path / "data" / "raw" / "coco")
        folder.run("download")
        assert (server.starts, len(folder.table())) == ([0, 0, 0, 0], 3)
