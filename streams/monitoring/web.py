"""/metrics, /healthz and /readyz. They answer from the event loop, so a stuck one shows."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from socket import socket

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from nextpick.streams.monitoring.exposition import Exposition, Status
from nextpick.streams.monitoring.metrics import Metrics


@asynccontextmanager
async def serving(
    listener: socket, metrics: Metrics, status: Callable[[], Status]
) -> AsyncIterator[None]:
    registry = CollectorRegistry()
    registry.register(Exposition(metrics, status))
    ProcessCollector(registry=registry)

    async def scrape(_: web.Request) -> web.Response:
        kind = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=generate_latest(registry), headers={"Content-Type": kind})

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        if status().ready:
            return web.Response(text="ready\n")
        return web.Response(status=503, text="not consuming\n")

    app = web.Application()
    app.add_routes(
        [web.get("/metrics", scrape), web.get("/healthz", health), web.get("/readyz", readiness)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
