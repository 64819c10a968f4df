"""Admits a request, reads it, and finds the worker that has its user."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from urllib.parse import unquote

import msgspec
from aiohttp import hdrs, web
from aiokafka.errors import KafkaError

from nextpick.schemas import limits, wire
from nextpick.schemas.errors import Refusal
from nextpick.schemas.http import Accepted, ErasureReceipt, HttpCommand, PredictRequest
from nextpick.schemas.normaliser import user_id
from nextpick.schemas.records import Erased
from nextpick.streams.api import operations
from nextpick.streams.api.access import Access
from nextpick.streams.api.openapi import document
from nextpick.streams.api.peers import HOLDINGS, HOP, TO_FORMER_OWNER, TO_OWNER, Holdings, Peers
from nextpick.streams.api.problems import Failure, unavailable
from nextpick.streams.app import NO_API
from nextpick.streams.assignment import Assignment, WorkerServices
from nextpick.streams.handlers.context import encode
from nextpick.streams.handlers.events import decode_call, decode_usage
from nextpick.streams.kafka.topics import partition_of
from nextpick.streams.monitoring.listening import listening
from nextpick.streams.partition import Partition
from nextpick.streams.state.store import StoreFailure

log = logging.getLogger(__name__)

MOST_WAITING = 512
_BODY_SECONDS = 10
_SILENCE_SECONDS = 2  # From Kafka, after which replies say that they may be behind.
_USERS = "/v1/users/"
_JSON = {hdrs.CONTENT_TYPE: "application/json"}

Route = Callable[[web.BaseRequest, bytes], Awaitable[web.Response]]
Operation = Callable[[Partition, bool], Awaitable[web.Response]]  # Its second is `is_leaving`.

_decode_predict, _decode_command = wire.Decoder(PredictRequest), wire.Decoder(HttpCommand)


class _Kind(msgspec.Struct):
    contact: msgspec.Raw = msgspec.Raw()
    direction: msgspec.Raw = msgspec.Raw()


_decode_kind = msgspec.json.Decoder(_Kind).decode


class Api:
    """Make it inside the event loop."""

    def __init__(
        self, access: Access, services: WorkerServices, assignment: Callable[[], Assignment]
    ) -> None:
        self.peers = Peers(access, services.app)
        self.is_stopping = False
        self._access, self._services, self._assignment = access, services, assignment
        self._waiting = 0
        self._openapi = encode(document())
        self._routes: dict[str, dict[str, Route]] = {
            "/v1/predict": {"POST": self._predict},
            "/v1/events": {"POST": self._events},
            "/v1/commands": {"POST": self._commands},
            _USERS: {"GET": self._export, "DELETE": self._erase},
            HOLDINGS: {"GET": self._holdings},
        }

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        access = self._access
        async with (
            aclosing(self.peers),
            listening(access.listener, self._handle, access.connections, access.server_tls),
        ):
            log.info("the API is at %s", access.url)
            yield

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        started, path = time.perf_counter(), request.rel_url.raw_path
        if path == "/openapi.json" and request.method == "GET":
            return _json(self._openapi)
        route = _USERS if path.startswith(_USERS) else path
        self._waiting += 1
        try:
            handle = self._admit(request, route)
            response = await handle(request, await _body(request))
        except Failure as failure:
            response = failure.response()
        except Refusal as refusal:
            response = Failure.of(refusal).response()
        except Exception as error:
            log.error("a request failed", exc_info=error)
            response = Failure(500, "internal", "see the worker's log").response()
        finally:
            self._waiting -= 1
        if HOP not in request.headers:
            metrics = self._services.metrics
            metrics.api_requests[route if route in self._routes else "other", response.status] += 1
            if route == "/v1/predict":
                metrics.api_seconds.observe(time.perf_counter() - started)
        if self.is_stopping:
            response.force_close()
        return response

    def _admit(self, request: web.BaseRequest, route: str) -> Route:
        methods = self._routes.get(route)
        if methods and request.method not in methods:
            failure = Failure(405, "wrong_method", f"use {' or '.join(methods)}")
            failure.headers = {"Allow": ", ".join(methods)}
            raise failure
        if not self._access.admits(request.headers.get(hdrs.AUTHORIZATION, "")):
            raise Failure(401, "unauthorized", "send `Authorization: Bearer TOKEN`")
        if not methods:
            raise Failure(404, "unknown_path", "see /openapi.json")
        if self._waiting > MOST_WAITING and route != HOLDINGS:
            raise unavailable("too many requests are waiting")
        return methods[request.method]

    async def _predict(self, request: web.BaseRequest, body: bytes) -> web.Response:
        command, now = _decode_predict(body), time.time()
        asked = self._services.normaliser.request(command.at(now), now)

        async def operation(partition: Partition, is_leaving: bool) -> web.Response:
            reply = await operations.predict(asked, partition, is_leaving)
            reply.behind |= self._services.consumer.heard < now - _SILENCE_SECONDS
            return _json(encode(reply))

        return await self._for(asked.user, request, body, operation, only_reads=True)

    async def _events(self, request: web.BaseRequest, body: bytes) -> web.Response:
        """All are checked before any is sent."""
        topics, now = self._services.cluster.topics, time.time()
        parts, users = wire.elements(body), set()
        by_topic: dict[str, list[bytes]] = {}
        for index, part in enumerate(parts or [body]):
            topic = topics.calls if _is_call(part) else topics.usage
            try:
                given = decode_call(part) if topic == topics.calls else decode_usage(part)
                users.add(self._services.normaliser.event(given, now).user)
            except Refusal as refusal:
                raise Failure.of(refusal, index=index if parts else None) from None
            by_topic.setdefault(topic, []).append(part)
            if index % 128 == 127:
                await asyncio.sleep(0)
        if len(users) > 1:
            raise Refusal("invalid_field", "an array holds one user's events, but `user` varies")
        (user,) = users

        async def operation(partition: Partition, _: bool) -> web.Response:
            for topic, values in by_topic.items():
                value = b"[%b]" % b",".join(values) if parts else body
                await operations.publish(topic, user, value, partition)
            await self._require_sole_owner(partition)
            return _json(encode(Accepted(len(parts or [body]))))

        return await self._for(user, request, body, operation)

    async def _commands(self, request: web.BaseRequest, body: bytes) -> web.Response:
        command, now = _decode_command(body), time.time()
        if command.command == "predict":
            return await self._predict(request, body)
        user = self._services.normaliser.request(command.at(now), now).user

        async def operation(partition: Partition, _: bool) -> web.Response:
            is_served = partial(self._serves, partition)
            return _json(encode(await operations.command(command, user, partition, is_served)))

        return await self._for(user, request, body, operation)

    async def _export(self, request: web.BaseRequest, _: bytes) -> web.Response:
        user = user_id(_named(request))

        async def operation(partition: Partition, _: bool) -> web.Response:
            lines = await operations.export_lines(user, partition)
            return web.Response(body=lines, content_type="application/x-ndjson")

        return await self._for(user, request, b"", operation)

    async def _erase(self, request: web.BaseRequest, _: bytes) -> web.Response:
        command = HttpCommand(user=_named(request), command="forget").at(time.time())
        user = user_id(command.user)

        async def operation(partition: Partition, _: bool) -> web.Response:
            is_served = partial(self._serves, partition)
            reply = await operations.command(command, user, partition, is_served)
            erased = reply.erased or Erased(0, 0, [])
            return _json(encode(ErasureReceipt(user, reply.timestamp, erased)))

        return await self._for(user, request, b"", operation)

    async def _holdings(self, request: web.BaseRequest, _: bytes) -> web.Response:
        held = self._assignment()
        return _json(encode(Holdings([*held.partitions], [*held.leaving], self.is_stopping)))

    async def _for(
        self,
        user: str,
        request: web.BaseRequest,
        body: bytes,
        operation: Operation,
        only_reads: bool = False,
    ) -> web.Response:
        """Here, or at the owner. While that recovers, the one before it can still predict."""
        owners, held, hop = self.peers.owners, self._assignment(), request.headers.get(HOP)
        number = partition_of(user, len(owners)) if owners else -1
        partition = held.partitions.get(number)
        if not partition and only_reads and (hop or self.is_stopping):
            partition = held.leaving.get(number)
        if partition:
            try:
                return await operation(partition, number not in held.partitions)
            except Refusal as refusal:
                raise Failure.of(refusal, 409) from None
            except (StoreFailure, KafkaError) as error:
                if self._serves(partition):
                    held.fail(error)
        elif owners.get(number) == self._access.url:
            if (
                only_reads
                and hop != TO_FORMER_OWNER
                and (url := await self.peers.former_owner(number))
            ):
                return await self.peers.pass_on(url, TO_FORMER_OWNER, request, body)
        elif owners and not hop and owners[number] != NO_API:
            return await self.peers.pass_on(owners[number], TO_OWNER, request, body)
        raise unavailable("the user's partition is between workers")

    async def _require_sole_owner(self, partition: Partition) -> None:
        """An owner that began before Kafka confirmed an event would not know that it is owed."""
        deadline = time.monotonic() + _SILENCE_SECONDS
        while partition.is_paused or self._services.consumer.heard < time.time() - _SILENCE_SECONDS:
            if not self._serves(partition) or time.monotonic() > deadline:
                raise unavailable("the user's partition is between workers")
            await asyncio.sleep(0.01)

    def _serves(self, partition: Partition) -> bool:
        return self._assignment().partitions.get(partition.context.number) is partition


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, headers=_JSON)


async def _body(request: web.BaseRequest) -> bytes:
    too_long = f"a body can have at most {limits.RECORD_BYTES} bytes"
    if (request.content_length or 0) > limits.RECORD_BYTES:
        raise Failure(413, "over_limit", too_long)
    content = request.content
    try:
        body = content.read_nowait()
        if not content.at_eof():
            if not body and request.headers.get("Expect", "").lower() == "100-continue":
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                request.writer.output_size = 0
            chunks = bytearray(body)
            async with asyncio.timeout(_BODY_SECONDS):
                while len(chunks) <= limits.RECORD_BYTES and (chunk := await content.readany()):
                    chunks += chunk
            body = bytes(chunks)
    except Exception:
        raise Failure(400, "invalid_json", "the body did not arrive whole, or in time") from None
    if len(body) > limits.RECORD_BYTES:
        raise Failure(413, "over_limit", too_long)
    return body


def _is_call(event: bytes) -> bool:
    try:
        return _decode_kind(event) != _Kind()
    except (ValueError, RecursionError):
        return False


def _named(request: web.BaseRequest) -> str:
    try:
        name = unquote(request.rel_url.raw_path.removeprefix(_USERS), errors="strict")
        name.encode()  # Bytes that were sent unescaped may not have been UTF-8 either.
        if 0 < len(name) <= limits.ID_LENGTH:
            return name
    except UnicodeError:
        pass
    raise Refusal("invalid_field", f"`user` must be 1 to {limits.ID_LENGTH} characters of UTF-8")
