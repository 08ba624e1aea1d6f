"""An HTTP server on loopback, for replaying recordings and for injecting faults."""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

_POOL = urllib3.PoolManager(maxsize=32, retries=False)


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: dict
    body: bytes


def forward(request, url):
    """Status, headers and body of a real server's reply to `request`."""
    headers = {k: v for k, v in request.headers.items() if k not in ("host", "accept-encoding")}
    reply = _POOL.request(request.method, url + request.target, body=request.body or None, headers=headers)
    kept = {
        name: reply.headers[name] for name in ("content-type", "x-elastic-product") if name in reply.headers
    }
    return reply.status, kept, reply.data


@contextmanager
def serving(answer):
    """Yield the URL of a server that gives `answer(request)`: status, headers and body. None hangs up."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            if (reply := answer(Request(self.command, self.path, headers, body))) is None:
                self.close_connection = True
                return
            status, headers, body = reply
            self.send_response(status)
            for name, value in {**headers, "content-length": len(body)}.items():
                self.send_header(name, value)
            with suppress(ConnectionError):  # the caller has given up
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_PUT = do_DELETE = do_HEAD = do_GET  # noqa: N815

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128
        block_on_close = False

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
