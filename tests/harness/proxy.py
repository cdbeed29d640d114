"""A loopback proxy in front of a real server, for faults, delay and counting requests."""

import http.client
import json
import socket
import struct
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RESET = object()


@dataclass
class Reply:
    status: int = 200
    body: bytes = b"{}"
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})
    cut_short: bool = False
    # None sends the body at once.
    bytes_per_second: int | None = None

    def edited(self, edit):
        """This reply, with its JSON changed in place by `edit`."""
        data = json.loads(self.body)
        edit(data)
        return Reply(self.status, json.dumps(data).encode(), self.headers)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def is_for_nodes(self):
        return "/nodes" in self.path

    @property
    def is_for_sessions(self):
        return self.path.startswith("/api/v1/sessions?filter=")

    @property
    def clock(self):
        """When the request was sent, on the command's own clock if it runs under `hurry.py`."""
        return float(self.headers.get("X-Clock") or time.monotonic())

    def forward(self, path=None):
        self.upstream.request("GET", path or self.path, headers=dict(self.headers))
        response = self.upstream.getresponse()
        kind = {"Content-Type": response.getheader("Content-Type", "")}
        reply = Reply(response.status, response.read(), kind)
        if reply.status >= 500:  # The server closes the connection after a crash.
            self.upstream.close()
        return reply

    def handle(self):
        self.upstream = http.client.HTTPConnection(self.server.upstream)
        with closing(self.upstream), suppress(OSError, http.client.HTTPException):
            super().handle()

    def do_GET(self):
        with self.server.counting(self.path):
            reply = self.server.meddle(self) or self.forward()
        if reply is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        body = reply.body[: len(reply.body) // 2] if reply.cut_short else reply.body
        if reply.bytes_per_second:
            piece = reply.bytes_per_second // 10
            for start in range(0, len(body), piece):
                self.wfile.write(body[start : start + piece])
                time.sleep(0.1)
        else:
            self.wfile.write(body)
        self.close_connection |= reply.cut_short

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.do_GET()

    do_CONNECT = do_GET

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    """`meddle(request)` returns a `Reply`, `RESET`, or None to pass the request on."""

    request_queue_size = 256

    def __init__(self, server, tls=None):
        super().__init__(("127.0.0.1", 0), Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.upstream = server.url.removeprefix("http://")
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.in_flight = 0
        self._lock = threading.Lock()
        self.reset()

    def reset(self, meddle=lambda request: None):
        self.meddle = meddle
        self.paths = []

    @property
    def node_requests(self):
        """The id of the session in each request for nodes."""
        return [path.split("/")[4] for path in self.paths if "/nodes" in path]

    @contextmanager
    def counting(self, path):
        with self._lock:
            self.paths.append(path)
            self.in_flight += 1
        try:
            yield
        finally:
            with self._lock:
                self.in_flight -= 1


@contextmanager
def proxy_for(server, tls=None):
    with Proxy(server, tls) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
