"""A server on loopback that offers data sets as archives, and can cut its answers short."""

import contextlib
import hashlib
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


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


class ArchiveServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.starts, self.cuts, self.knows_ranges = {}, [], [], True

    def offer(self, reader, split, packing, name=None):
        """Pack a stand-in, and return its entry for `archives`."""
        with tempfile.TemporaryDirectory() as folder:
            reader.write_standin(data := Path(folder, "data"), split, 10, seed=0)
            content = Path(shutil.make_archive(Path(folder, "all"), packing, data)).read_bytes()
        return self.offer_bytes(name or packing, content)

    def offer_bytes(self, name, content):
        self.files[f"/{name}"] = content
        url = f"http://127.0.0.1:{self.server_port}/{name}"
        return {"url": url, "sha256": hashlib.sha256(content).hexdigest()}


@contextlib.contextmanager
def serving_archives():
    with ArchiveServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
