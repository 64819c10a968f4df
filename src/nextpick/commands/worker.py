import fcntl
import gc
import socket
from typing import IO

import click

from nextpick.models.settings import Serving, Shadowing, Tuning
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.settings import Locale
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.streams.settings import WorkerSettings
from nextpick.terminal.options import settings


@click.command()
@settings(
    connection=Connection,
    new_topics=NewTopics,
    operation=WorkerSettings,
    serving=Serving,
    tuning=Tuning,
    shadowing=Shadowing,
    locale=Locale,
)
def worker(
    connection: Connection,
    new_topics: NewTopics,
    operation: WorkerSettings,
    serving: Serving,
    tuning: Tuning,
    shadowing: Shadowing,
    locale: Locale,
) -> None:
    """Run the service: learn from events and publish predictions.

    It creates missing topics. To scale out, start more, each with its own --data-dir and, on one
    machine, its own --http-port.
    """
    import uvloop

    from nextpick.models.config import ModelConfig
    from nextpick.models.warmup import warm_up
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.streams.monitoring.logs import start_logging
    from nextpick.streams.worker import Worker

    normaliser = Normaliser(locale)
    config = ModelConfig(serving, tuning, shadowing, normaliser.zone)
    cluster = Cluster(connection)
    with _claim_port(operation) as listener, _claim_folder(operation):
        start_logging(operation)
        cluster.prepare(new_topics)
        warm_up(config)
        # Cached users are many and hold no cycles, so frequent collections would only add pauses.
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)

        async def serve() -> None:
            await Worker(cluster, config, normaliser, operation, new_topics.retention_days).run(
                listener
            )

        # Not asyncio.run, which would wait for the tasks of a client whose broker is gone.
        uvloop.new_event_loop().run_until_complete(serve())


def _claim_port(operation: WorkerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in operation.http_host else socket.AF_INET
    try:
        return socket.create_server((operation.http_host, operation.http_port), family=family)
    except OSError as error:
        raise NextpickError(f"cannot serve metrics ({error}): choose another --http-port") from None


def _claim_folder(operation: WorkerSettings) -> IO[str]:
    operation.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = (operation.data_dir / "lock").open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise NextpickError(
            f"another worker uses {operation.data_dir}: give each its own --data-dir"
        ) from None
    return lock
