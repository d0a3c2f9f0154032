"""A proxy on loopback, in front of a real MinIO, that spoils some answers."""

import contextlib
import http.client
import socket
import struct
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ERRORS = {"throttled": (503, "SlowDown"), "broken": (500, "InternalError"), "expired": (400, "ExpiredToken")}


class Proxy(BaseHTTPRequestHandler):
    """Passes GETs on to MinIO. The server's `fault_of` takes an object's path, and may name a fault."""

    disable_nagle_algorithm = True

    def do_GET(self):
        fault = None if "list-type" in self.path else self.server.fault_of(self.path)
        with contextlib.closing(http.client.HTTPConnection(self.server.minio.address)) as connection:
            connection.request("GET", self.path, headers=dict(self.headers))
            response = connection.getresponse()
            status, body = response.status, response.read()
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if fault in ERRORS:
            status, body = ERRORS[fault][0], f"<Error><Code>{ERRORS[fault][1]}</Code></Error>".encode()
        self.send_response_only(status)
        if fault != "short":  # then nothing but its size tells that the body is not whole
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault in ("cut", "short", "stalled") else body)
        return time.sleep(fault == "stalled")


class Server(ThreadingHTTPServer):
    request_queue_size = 128
