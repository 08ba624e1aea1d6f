"""A stub upstream and a load generator. Both are bare sockets, so that the gateway's cost is what shows."""

import asyncio
import multiprocessing
import re
import socket
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def message(first_line, body=b"", headers=()):
    headers = {"Host": "127.0.0.1", "Content-Type": "application/json", **dict(headers)}
    lines = [first_line, *map(": ".join, headers.items()), f"Content-Length: {len(body)}"]
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body


def _is_whole(data):
    if (end := data.find(b"\r\n\r\n")) < 0:
        return False
    length = _LENGTH.search(data, 0, end)
    return len(data) >= end + 4 + (int(length[1]) if length else 0)


def _address(url):
    return urlsplit(url).hostname, urlsplit(url).port


def _checked(reply):
    if not reply.startswith(b"HTTP/1.1 20"):
        raise RuntimeError(reply[:600].decode(errors="replace"))
    return reply


class _Peer(asyncio.Protocol):
    """Answers each whole message with `answer(message)`, and hangs up on None."""

    def __init__(self, answer):
        self._answer, self._data = answer, b""
        self.closed = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self._transport = transport

    def connection_lost(self, error):
        self.closed.set_result(error)

    def data_received(self, data):
        self._data += data
        if _is_whole(self._data):
            answer, self._data = self._answer(self._data), b""
            if answer:
                self._transport.write(answer)
            else:
                self._transport.close()


@contextmanager
def stub(body):
    """Yield the URL of a process that answers every request with `body`, and a pipe with the first one."""
    first, sender = multiprocessing.Pipe(duplex=False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reply = message("HTTP/1.1 200 OK", body)
        process = multiprocessing.Process(target=_serve, args=(listener, reply, sender), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", first
        finally:
            process.kill()


def _serve(listener, reply, sender):
    def answer(request):
        if not sender.closed:
            sender.send_bytes(request)
            sender.close()
        return reply

    async def serve():
        server = await asyncio.get_running_loop().create_server(lambda: _Peer(answer), sock=listener)
        await server.serve_forever()

    uvloop.run(serve())


@contextmanager
def timer(url):
    """Yield a function that sends one request, and gives its milliseconds and the reply."""

    def timed(request):
        began, reply = time.perf_counter(), b""
        link.sendall(request)
        while not _is_whole(reply):
            if not (data := link.recv(1 << 20)):
                raise ConnectionError(f"{url} hung up")
            reply += data
        return (time.perf_counter() - began) * 1000, _checked(reply)

    with socket.create_connection(_address(url)) as link:
        yield timed


def flood(url, requests, connections=32):
    """Send all the requests, each as soon as a connection is free. Gives the seconds that it took."""
    pending = iter(requests)

    async def send():
        transport, peer = await asyncio.get_running_loop().create_connection(
            lambda: _Peer(lambda reply: _checked(reply) and next(pending, None)), *_address(url)
        )
        transport.write(next(pending))
        if error := await peer.closed:
            raise error

    async def send_all():
        await asyncio.gather(*(send() for _ in range(connections)))

    began = time.perf_counter()
    uvloop.run(send_all())
    return time.perf_counter() - began
