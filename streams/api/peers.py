"""The other workers: which has a partition, whether it is alive, and passing requests on to it."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from nextpick.streams.api.access import Access
from nextpick.streams.api.problems import unavailable
from nextpick.streams.app import NO_API, App

# On a request that was passed on: to the owner, or to the one before it.
HOP = "Nextpick-Hop"
TO_OWNER, TO_FORMER_OWNER = "owner", "former"
HOLDINGS = "/v1/partitions"

_CHECK_SECONDS = 0.06  # A peer that keeps a request waiting is checked this often,
_ANSWER_SECONDS = 0.14  # and is away if it does not answer the check in this time.
_PATIENCE_SECONDS = 10
_LINGER_SECONDS = 20
_FAILURES = (aiohttp.ClientError, OSError, TimeoutError, ValueError)


class Holdings(msgspec.Struct):
    """The partitions that a worker serves, and those that it still answers for."""

    serving: list[int]
    leaving: list[int]
    is_stopping: bool


class Peers:
    """Make it inside the event loop, and close it."""

    def __init__(self, access: Access, app: App) -> None:
        self._access, self._app = access, app
        self._placement: object = None
        self._owners: dict[int, str] = {}
        self._known: set[str] = set()  # As of the last two rebalances.
        self._checks: dict[str, tuple[float, asyncio.Task[Holdings | None]]] = {}
        connector = aiohttp.TCPConnector(
            limit=access.connections // 2, ssl=access.client_tls or True
        )
        self._session = aiohttp.ClientSession(
            connector=connector, cookie_jar=aiohttp.DummyCookieJar()
        )

    async def aclose(self) -> None:
        await self._session.close()

    @property
    def owners(self) -> dict[int, str]:
        """The URL of each partition's worker. It is empty until the first rebalance."""
        if (placement := self._app.router.external_topics_metadata()) is not self._placement:
            topic, before = self._app.inputs.topics[0], self._owners.values()
            self._owners = {n: url for url, held in placement.items() for n in held.get(topic, ())}
            self._known = {*before, *self._owners.values()} - {self._access.url, NO_API}
            self._placement, self._checks = placement, {}
        return self._owners

    async def pass_on(
        self, url: str, hop: str, request: web.BaseRequest, body: bytes
    ) -> web.Response:
        sending = asyncio.create_task(self._send(url, hop, request, body))
        try:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not (await asyncio.wait([sending], timeout=_CHECK_SECONDS))[0]:
                check = self._check(url)
                await asyncio.wait([sending, check], return_when=asyncio.FIRST_COMPLETED)
                if not sending.done() and (not check.result() or time.monotonic() > deadline):
                    raise TimeoutError
            return sending.result()
        except _FAILURES:
            raise unavailable("the user's worker does not answer") from None
        finally:
            sending.cancel()

    async def former_owner(self, partition: int) -> str | None:
        """A worker that still has the partition in memory."""
        checks = {self._check(url): url for url in self._known}
        while checks:
            done, _ = await asyncio.wait(checks, return_when=asyncio.FIRST_COMPLETED)
            for check in done:
                url, held = checks.pop(check), check.result()
                if held and partition in held.serving + held.leaving:
                    return url
        return None

    async def until_served(self, partitions: Collection[int]) -> None:
        """Return once others serve these, or none is there who could."""
        deadline = time.monotonic() + _LINGER_SECONDS
        while self.owners and time.monotonic() < deadline:
            answers = [await self._holdings(url, 1) for url in self._known]
            others = [held for held in answers if held and not held.is_stopping]
            if not others or set(partitions) <= {n for held in others for n in held.serving}:
                break
            await asyncio.sleep(0.1)
        await asyncio.sleep(_CHECK_SECONDS)  # For requests that are already on their way here.

    def _check(self, url: str) -> asyncio.Task[Holdings | None]:
        """One check serves all requests that want it at about the same time."""
        started, check = self._checks.get(url, (0.0, None))
        if not check or (check.done() and time.monotonic() > started + _CHECK_SECONDS):
            check = asyncio.create_task(self._holdings(url, _ANSWER_SECONDS))
            self._checks[url] = time.monotonic(), check
        return check

    async def _holdings(self, url: str, seconds: float) -> Holdings | None:
        with suppress(*_FAILURES):
            async with asyncio.timeout(seconds):
                for token in self._access.tokens:
                    headers = {"Authorization": f"Bearer {token}", HOP: TO_OWNER}
                    async with self._session.get(url + HOLDINGS, headers=headers) as reply:
                        if reply.status == 200:
                            return msgspec.json.decode(await reply.read(), type=Holdings)
        return None

    async def _send(
        self, url: str, hop: str, request: web.BaseRequest, body: bytes
    ) -> web.Response:
        target = URL(url + request.rel_url.raw_path, encoded=True)
        headers = {"Authorization": request.headers["Authorization"], HOP: hop}
        sent = self._session.request(
            request.method, target, data=body or None, headers=headers, allow_redirects=False
        )
        async with sent as reply:
            kept = {
                n: reply.headers[n] for n in ("Content-Type", "Retry-After") if n in reply.headers
            }
            return web.Response(status=reply.status, body=await reply.read(), headers=kept)
