"""An HTTP server whose connections are bounded in number and in idle time."""

import asyncio
import logging
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from socket import socket
from typing import Any

from aiohttp import web

FIRST_REQUEST_SECONDS, IDLE_SECONDS = 10, 120

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_silent = logging.Logger("aiohttp")  # Its complaints quote requests.
_silent.disabled = True


class _Server(web.Server):
    """At the limit, a connection that has asked nothing makes way, or else the longest idle one."""

    def __init__(self, handle: Handler, most: int) -> None:
        super().__init__(
            self._handle,
            access_log=None,
            logger=_silent,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
        )
        self._inner, self._most = handle, most
        self._unused: dict[Any, float] = {}  # Both by how long ago they were active.
        self._used: dict[Any, float] = {}

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if len(self._unused) + len(self._used) >= self._most:
            self._close(next(iter(self._unused or self._used)))
        self._unused[handler] = time.monotonic()

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._unused.pop(handler, None)
        self._used.pop(handler, None)

    async def close_idle(self) -> None:
        while True:
            await asyncio.sleep(1)
            for held, most in ((self._unused, FIRST_REQUEST_SECONDS), (self._used, IDLE_SECONDS)):
                for handler in [h for h, at in held.items() if at < time.monotonic() - most]:
                    self._close(handler)

    def _handle(self, request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        handler = request.protocol
        if self._used.pop(handler, None) or self._unused.pop(handler, None):
            self._used[handler] = time.monotonic()
        return self._inner(request)

    def _close(self, handler: Any) -> None:
        self._unused.pop(handler, None)
        self._used.pop(handler, None)
        self._connections[handler].abort()


@asynccontextmanager
async def listening(
    listener: socket, handle: Handler, most: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    server = _Server(handle, most)
    handshake = FIRST_REQUEST_SECONDS / 5 if tls else None
    accepting = await asyncio.get_running_loop().create_server(
        server, sock=listener, ssl=tls, ssl_handshake_timeout=handshake, backlog=128
    )
    closing = asyncio.create_task(server.close_idle())
    try:
        yield
    finally:
        closing.cancel()
        accepting.close()
        server.pre_shutdown()
        await server.shutdown(0.5)
