"""The worker: runs a shift for each assignment, and decides what each fault means."""

import asyncio
import logging
import signal
from contextlib import suppress
from socket import socket

from aiokafka import errors

from nextpick.models.config import ModelConfig
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.normaliser import Normaliser
from nextpick.streams.app import Engine
from nextpick.streams.assignment import Assignment, TopicsChanged, WorkerServices
from nextpick.streams.kafka.cluster import Cluster, Unreachable
from nextpick.streams.monitoring import web
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.exposition import Status
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.runtime.consumer import Fetch, InputConsumer
from nextpick.streams.settings import WorkerSettings
from nextpick.streams.state.store import StoreFailure

log = logging.getLogger(__name__)

_HANDOVER_SECONDS = 5  # For the last checkpoint. Without it the next owner repeats a little work.
_RETRY_SECONDS = 2  # Longer than a heartbeat, so that a replaced worker hears of it first.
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
        operation: WorkerSettings,
        retention_days: float,
    ) -> None:
        domains = {*config.named_domains, *operation.metric_domain}
        metrics = Metrics(Scoreboard(config.list_length, domains))
        connection = cluster.connection
        engine = Engine(connection.topic_prefix, cluster.topics, operation.data_dir, self._process)
        intake = InputConsumer(
            connection, engine.assignor, operation.session_seconds, self._assigned, self._revoked
        )
        self._plant = WorkerServices(
            cluster, engine, intake, config, normaliser, metrics, operation, retention_days
        )
        self._shift: Assignment | None = None
        self._duty: asyncio.Task[None] | None = None
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self, listener: socket) -> None:
        """Serve until SIGTERM or SIGINT. Raises `NextpickError` on a fault that will not pass."""
        plant = self._plant
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, self._finish)
        async with web.serving(listener, plant.metrics, self._status):
            log.info("metrics and probes are on port %d", listener.getsockname()[1])
            await plant.engine.start()
            fetching = asyncio.create_task(self._fetch())
            try:
                await self._done
            finally:
                await self._revoked()
                fetching.cancel()
                with suppress(TimeoutError, errors.KafkaError):
                    await asyncio.wait_for(plant.intake.stop(), 2)
                await plant.engine.stop()
        log.info("stopped")

    def _status(self) -> Status:
        return self._shift.status() if self._shift else Status()

    def _finish(self, error: NextpickError | None = None) -> None:
        if error and not self._done.done():
            log.error("%s", error)
            self._done.set_exception(error)
        elif not self._done.done():
            self._done.set_result(None)

    async def _fetch(self) -> None:
        intake = self._plant.intake
        try:
            await intake.start()
            while True:
                try:
                    fetch = await intake.fetch()
                except errors.KafkaError as error:
                    if isinstance(error, _FORBIDDEN) or not self._shift:
                        raise
                    self._shift.fail(error)
                    await asyncio.sleep(0.1)
                else:
                    if self._shift:
                        await self._plant.engine.deliver((self._shift, fetch))
        except Exception as error:
            self._finish(_fatal(error))

    async def _process(self, delivery: tuple[Assignment, Fetch]) -> None:
        shift, fetch = delivery
        try:
            await shift.process(fetch)
        except Exception as error:
            shift.fail(error)

    def _assigned(self, partitions: set[int]) -> None:
        if not self._done.done():
            self._duty = asyncio.create_task(self._serve(partitions))

    async def _revoked(self) -> None:
        duty, shift = self._duty, self._shift
        if duty and shift and shift.serving:
            shift.end()
            await asyncio.wait([duty], timeout=_HANDOVER_SECONDS)
        if duty:
            duty.cancel()
            await asyncio.wait([duty])

    async def _serve(self, partitions: set[int]) -> None:
        while True:
            self._shift = Assignment(self._plant, partitions)
            try:
                return await self._shift.run()
            except Exception as error:
                cause = _first(error)
            if isinstance(cause, StoreFailure) and cause.is_damage:
                log.warning("rebuilding the local store, which is damaged: %s", cause)
                self._plant.engine.keep_only(())
                self._plant.metrics.restarts["store"] += 1
            elif isinstance(cause, _PASSING) and not isinstance(cause, _FORBIDDEN):
                log.warning("going back to the last checkpoint after %r", cause)
                self._plant.metrics.restarts["kafka"] += 1
            else:
                return self._finish(_fatal(cause))
            await asyncio.sleep(_RETRY_SECONDS)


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
