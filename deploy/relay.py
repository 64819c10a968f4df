"""A TCP relay on loopback. It gives a fixed port to the in-memory broker, which picks its own."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

HOST = "127.0.0.1"


class Relay(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port: int, target: int) -> None:
        super().__init__((HOST, port), socketserver.BaseRequestHandler)
        self._target = target

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with suppress(OSError), socket.create_connection((HOST, self._target)) as upstream:
            threading.Thread(target=self._copy, args=(upstream, request), daemon=True).start()
            self._copy(request, upstream)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(2**16):
                self.deliver(sink, chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def deliver(self, sink: socket.socket, chunk: bytes) -> None:
        sink.sendall(chunk)

    @contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        with self:
            try:
                yield
            finally:
                self.shutdown()
