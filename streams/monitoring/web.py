"""/metrics, /healthz and /readyz. They answer from the event loop, so a stuck one shows."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from socket import socket

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from nextpick.streams.monitoring.exposition import Exposition
from nextpick.streams.monitoring.listening import listening
from nextpick.streams.monitoring.metrics import Metrics, Status

CONNECTIONS = 64


def serving(
    listener: socket, metrics: Metrics, status: Callable[[], Status]
) -> AbstractAsyncContextManager[None]:
    registry = CollectorRegistry()
    registry.register(Exposition(metrics, status))
    ProcessCollector(registry=registry)

    async def handle(request: web.BaseRequest) -> web.Response:
        if request.path == "/metrics":
            kind = "text/plain; version=0.0.4; charset=utf-8"
            return web.Response(body=generate_latest(registry), headers={"Content-Type": kind})
        if request.path == "/healthz":
            return web.Response(text="ok\n")
        if request.path != "/readyz":
            return web.Response(status=404, text="try /metrics, /healthz or /readyz\n")
        if status().ready:
            return web.Response(text="ready\n")
        return web.Response(status=503, text="not consuming\n")

    return listening(listener, handle, CONNECTIONS)
