"""Downloads, from a server on loopback."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loaderbench.config.datasets import Cifar10Settings
from loaderbench.config.loading import load_config
from loaderbench.datasets import cifar10, coco
from loaderbench.datasets.download import download
from loaderbench.datasets.sources import archives_of, locate
from loaderbench.datasets.trees import Folder
from loaderbench.errors import UserError
from loaderbench.files import PROJECT


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if self.path not in server.files:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.knows_ranges else 0
        server.starts.append(start)
        body = server.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0)] if server.cuts else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.starts, server.cuts, server.knows_ranges = {}, [], [], True

        def offer(reader, split, packing):
            folder = tmp_path_factory.mktemp("archive")
            reader.write_standin(folder / "data", split, 10, seed=0)
            with open(shutil.make_archive(folder / "all", packing, folder / "data"), "rb") as file:  # noqa: PTH123
                server.files[f"/{packing}"] = content = file.read()
            url = f"http://127.0.0.1:{server.server_port}/{packing}"
            return {"url": url, "sha256": hashlib.sha256(content).hexdigest()}

        server.offer = offer
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def settings_for(path, archive):
    return Cifar10Settings(kind="cifar10", path=str(path), if_missing="download", archives=[archive])


def test_a_download_resumes_within_a_run_and_across_runs(server, tmp_path):
    settings = settings_for(tmp_path, server.offer(cifar10, "train", "gztar"))
    planned = locate(settings)
    server.cuts = [100] * 5
    with pytest.raises(UserError, match="again to resume"):
        download(settings)
    download(settings)
    download(settings)
    assert server.starts == [0, 100, 200, 300, 400, 500]
    assert len(cifar10.read(Folder(tmp_path), "train").entries) == 10
    assert (locate(settings).key, locate(settings).needs_download) == (planned.key, False)


def test_a_server_without_ranges_starts_over(server, tmp_path):
    server.cuts, server.knows_ranges = [100], False
    download(settings_for(tmp_path, server.offer(cifar10, "train", "gztar")))
    assert len(cifar10.read(Folder(tmp_path), "train").entries) == 10


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda archive: {"sha256": "0" * 64}, "checksum"),
        (lambda archive: {"url": archive["url"] + "x"}, "404"),
    ],
)
def test_a_wrong_archive_leaves_no_data(server, tmp_path, spoil, message):
    archive = server.offer(cifar10, "train", "gztar")
    with pytest.raises(UserError, match=message):
        download(settings_for(tmp_path, archive | spoil(archive)))
    assert cifar10.splits(Folder(tmp_path)) == []


def test_the_download_target_replaces_the_stand_ins(server, folder):
    datasets = {
        "cifar10": {"archives": [server.offer(cifar10, "train", "gztar")]},
        "coco": {"archives": [server.offer(coco, "val", "zip")]},
    }
    grid = {"dataset": ["cifar10", "coco"], "workers": 0}
    folder.configure(libraries=["pytorch"], datasets=datasets, experiments={"mine": grid})
    assert "100%" in folder.run("download")
    folder.run()
    assert [(row["provenance"], row["samples"]) for row in folder.table()] == [("real", "10")] * 2
    folder.run("download")
    assert (server.starts, len(folder.table())) == ([0, 0], 2)


def test_a_run_downloads_what_it_lacks_and_then_has_nothing_to_do(server, folder):
    datasets = {"coco": {"if_missing": "download", "archives": [server.offer(coco, "val", "zip")]}}
    grid = {"dataset": "coco", "workers": 0}
    folder.configure(libraries=["pytorch"], datasets=datasets, experiments={"mine": grid}).run()
    assert [(row["provenance"], row["status"]) for row in folder.table()] == [("real", "ok")]
    assert "Nothing to be done" in folder.run()


@pytest.mark.parametrize(("files", "images"), [([], "val2017.zip"), (["paper.yaml"], "train2017.zip")])
def test_each_config_asks_for_its_split_of_coco(files, images):
    config, _ = load_config([PROJECT / "config" / name for name in files])
    names = [archive.url.rpartition("/")[2] for archive in archives_of(config.datasets["coco"])]
    assert names == ["annotations_trainval2017.zip", images]
