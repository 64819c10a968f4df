"""The worker: starts the app, the consumer and the servers, and decides what each fault means."""

import asyncio
import logging
import signal
import time
from collections.abc import Collection
from contextlib import AsyncExitStack
from socket import socket

from aiokafka import errors

from nextpick.models.config import ModelConfig
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.normaliser import Normaliser
from nextpick.streams.agents import declare_agents
from nextpick.streams.api.access import Access
from nextpick.streams.api.server import Api
from nextpick.streams.app import NO_API, App
from nextpick.streams.assignment import Assignment, TopicsChanged, WorkerServices
from nextpick.streams.kafka.cluster import Cluster, Unreachable
from nextpick.streams.monitoring import web
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.metrics import Metrics, Status
from nextpick.streams.runtime.consumer import InputConsumer
from nextpick.streams.runtime.watchdog import Stalled, Watchdog
from nextpick.streams.settings import WorkerSettings
from nextpick.streams.sources.convert import Converter
from nextpick.streams.sources.relay import Relay
from nextpick.streams.state.store import StoreFailure

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2  # Longer than a heartbeat, so that a replaced worker hears of it first.
_STUCK_SECONDS = 20  # For tasks to end once they are cancelled.
_MOST_REFUSALS, _REFUSED_SECONDS = 5, 60  # In a row, each this soon after the one before.
_FORBIDDEN = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.InvalidSessionTimeoutError,
    errors.InconsistentGroupProtocolError,
)
_PASSING = (errors.KafkaError, Unreachable, TopicsChanged, TimeoutError, ConnectionError)


class Worker:
    """Make it inside the event loop."""

    def __init__(
        self,
        cluster: Cluster,
        config: ModelConfig,
        normaliser: Normaliser,
        settings: WorkerSettings,
        access: Access | None,
        sources: dict[str, Converter],
    ) -> None:
        connection = cluster.connection
        domains = {*config.named_domains, *settings.metric_domain}
        metrics = Metrics(Scoreboard(config.list_length, domains))
        url = access.url if access else NO_API
        app = App(connection.topic_prefix, settings.data_dir, url, sources)
        declare_agents(app)
        consumer = InputConsumer(
            connection, app.assignor, settings.session_seconds, self._assigned, self._revoked
        )
        self._services = WorkerServices(
            cluster, app, consumer, config, normaliser, metrics, settings, self._handed_over,
            Watchdog(cluster, lambda: self._status().ready and consumer.is_fetching),
        )  # fmt: skip
        self._relay = Relay(
            connection, sources, metrics, settings.session_seconds, app.conductor.deliver
        )
        self._wanted: set[int] | None = None
        self._last_resort: asyncio.TimerHandle | None = None
        self._assignment = Assignment(self._services, None)
        self._api = Api(access, self._services, lambda: self._assignment) if access else None
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self, listener: socket) -> None:
        """Serve until SIGTERM or SIGINT. Raises `NextpickError` on a fault that will not pass."""
        services = self._services
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, self._finish)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(web.serving(listener, services.metrics, self._status))
            log.info("metrics and probes are on port %d", listener.getsockname()[1])
            await services.app.start()
            stack.push_async_callback(services.app.stop)
            working = asyncio.create_task(self._work())
            stack.push_async_callback(_cancel, working)
            if self._api:
                await stack.enter_async_context(self._api.serving())
            stack.push_async_callback(self._leave)
            await self._done
        log.info("stopped")

    def _status(self) -> Status:
        status = self._relay.add_to(self._assignment.status())
        status.model_share = self._services.config.shares()
        return status

    def _finish(self, error: NextpickError | None = None) -> None:
        if error and not self._done.done():
            log.error("%s", error)
            self._done.set_exception(error)
        elif not self._done.done():
            self._done.set_result(None)

    async def _leave(self) -> None:
        """Checkpoint and leave the group, but answer requests until the others can."""
        await self._revoked()
        await self._services.consumer.stop()
        if self._api:
            self._api.is_stopping = True
            await self._assignment.give_up()

    async def _handed_over(self, partitions: Collection[int]) -> None:
        if self._api:
            await self._api.peers.until_served(partitions)

    async def _work(self) -> None:
        services = self._services
        while not self._done.done():
            try:
                await services.consumer.start()
                async with asyncio.TaskGroup() as tasks:
                    for job in (self._fetch, self._serve, self._watch):
                        tasks.create_task(job())
                    if services.app.sources is not None:
                        tasks.create_task(self._read_sources())
            except Exception as error:
                cause = _first(error)
            if self._last_resort:
                self._last_resort.cancel()
            if not (self._done.done() or isinstance(cause, Stalled | errors.KafkaConnectionError)):
                self._finish(_fatal(cause))
            if self._done.done():
                break
            log.warning("joining the group again with new clients after %r", cause)
            services.metrics.restarts["stall" if isinstance(cause, Stalled) else "kafka"] += 1
            await services.consumer.stop()
            self._wanted, self._assignment = None, Assignment(services, None)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _watch(self) -> None:
        try:
            await self._services.watchdog.run()
        finally:
            stuck = NextpickError("the worker cannot renew its Kafka clients: start it again")
            self._last_resort = asyncio.get_running_loop().call_later(
                _STUCK_SECONDS, self._finish, stuck
            )

    async def _fetch(self) -> None:
        while not self._done.done():
            try:
                await self._services.consumer.fetch()
            except errors.KafkaError as error:
                if isinstance(error, _FORBIDDEN):
                    raise
                self._assignment.fail(error)
                await asyncio.sleep(0.1)
            else:
                self._assignment.fetched()

    async def _read_sources(self) -> None:
        cluster = self._services.cluster
        while not self._done.done():
            try:
                layout = await asyncio.to_thread(cluster.inspect)
                await self._relay.run(layout.topics, layout.partitions)
            except _FORBIDDEN:
                raise
            except _PASSING as error:
                log.warning("going back to the sources' committed offsets after %r", error)
                self._services.metrics.restarts["source"] += 1
            await asyncio.sleep(_RETRY_SECONDS)

    def _assigned(self, partitions: set[int]) -> None:
        if not self._done.done():
            self._wanted = partitions
            self._assignment.assign(partitions)

    async def _revoked(self) -> None:
        self._wanted = None
        await self._assignment.revoke()

    async def _serve(self) -> None:
        services, refusals = self._services, 0
        while not self._done.done():
            started = time.monotonic()
            try:
                await self._assignment.run()
            except Exception as error:
                cause = _first(error)
            is_refusal = isinstance(cause, errors.BrokerResponseError) and not cause.retriable
            is_soon = time.monotonic() < started + _REFUSED_SECONDS
            if (refusals := refusals * is_soon + 1 if is_refusal else 0) >= _MOST_REFUSALS:
                raise NextpickError(
                    f"Kafka keeps refusing the worker ({cause}), and nothing is lost: check the "
                    "topics' limits on the size and time of records, and this machine's clock"
                )
            if isinstance(cause, StoreFailure) and cause.is_damage:
                log.warning("rebuilding the local store, which is damaged: %s", cause)
                services.app.users.keep_only(())
                services.metrics.restarts["store"] += 1
            elif isinstance(cause, _PASSING) and not isinstance(cause, _FORBIDDEN):
                log.warning("going back to the last checkpoint after %r", cause)
                services.metrics.restarts["kafka"] += 1
            else:
                raise cause
            await asyncio.sleep(_RETRY_SECONDS)
            self._assignment = Assignment(services, self._wanted)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task], timeout=_STUCK_SECONDS)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _fatal(error: BaseException) -> NextpickError:
    if isinstance(error, NextpickError):
        return error
    if isinstance(error, StoreFailure | OSError):
        return NextpickError(f"cannot use --data-dir ({error}): free space, then start again")
    if isinstance(error, errors.KafkaError):
        return NextpickError(f"Kafka refused the worker ({error}): check its ACLs and settings")
    log.error("unexpected error", exc_info=error)
    return NextpickError(f"stopped by an unexpected {type(error).__name__}; nothing is lost")
