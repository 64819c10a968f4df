import fcntl
import gc
import resource
from contextlib import suppress
from pathlib import Path
from typing import IO

import click

from nextpick.models.settings import History, Serving, Shadowing, Sharing, Tuning, Variants
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.settings import Locale
from nextpick.streams.api.settings import ApiSettings
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.streams.settings import WorkerSettings
from nextpick.terminal.options import settings


@click.command()
@settings(
    connection=Connection,
    new_topics=NewTopics,
    own=WorkerSettings,
    api=ApiSettings,
    serving=Serving,
    tuning=Tuning,
    variants=Variants,
    shadowing=Shadowing,
    history=History,
    sharing=Sharing,
    locale=Locale,
)
def worker(
    connection: Connection,
    new_topics: NewTopics,
    own: WorkerSettings,
    api: ApiSettings,
    serving: Serving,
    tuning: Tuning,
    variants: Variants,
    shadowing: Shadowing,
    history: History,
    sharing: Sharing,
    locale: Locale,
) -> None:
    """Run the service: learn from events and publish predictions.

    It creates missing topics. To scale out, start more, each with its own --data-dir and, on one
    machine, its own ports.
    """
    import uvloop

    from nextpick.models.config import ModelConfig
    from nextpick.models.warmup import warm_up
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.streams.api.access import Access, bound
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.streams.monitoring.logs import start_logging
    from nextpick.streams.sources.config import load
    from nextpick.streams.sources.convert import converters
    from nextpick.streams.sources.preview import check_topics
    from nextpick.streams.worker import Worker

    with suppress(OSError, ValueError):
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    normaliser = Normaliser(locale)
    config = ModelConfig(serving, tuning, shadowing, normaliser.zone, history, sharing, variants)
    access = None if api.api_port is None else Access(api)
    sources = converters(load(own.sources), normaliser) if own.sources else {}
    cluster = Cluster(connection)
    check_topics(sources, cluster)
    with bound(own.http_host, own.http_port, "--http-port") as listener, _claim(own.data_dir):
        start_logging(own)
        cluster.prepare(new_topics)
        warm_up(config)
        # Cached users are many and hold no cycles, so frequent collections would only add pauses.
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)

        async def serve() -> None:
            await Worker(cluster, config, normaliser, own, access, sources).run(listener)

        # Not asyncio.run, which would wait for the tasks of a client whose broker is gone.
        uvloop.new_event_loop().run_until_complete(serve())


def _claim(folder: Path) -> IO[str]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = (folder / "lock").open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise NextpickError(f"another worker uses {folder}: give each its own --data-dir") from None
    return lock
