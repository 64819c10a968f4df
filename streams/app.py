"""The Faust application. All contact with Faust's internals is in this module.

Faust supplies the service tree, the agent and its stream, the RocksDB table, and the sticky
assignor that keeps a user's partitions together. Two of its parts are replaced through its
extension points: its consumer, which spends several asyncio tasks on each message, and its table
recovery, which neither fences a former owner nor expects transaction markers.
"""

import shutil
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import faust
from faust.app.base import BootStrategy
from faust.stores import rocksdb
from faust.tables.manager import TableManager
from faust.types import ServiceT, StreamT

from nextpick.streams.kafka.topics import Topics
from nextpick.streams.state.store import Store, open_database

T = TypeVar("T")


class _Store(rocksdb.Store):
    def _open_for_partition(self, partition: int) -> Any:
        return open_database(self.partition_path(partition))


class _Table(faust.Table[bytes, bytes]):
    def _new_store(self) -> _Store:
        return _Store("rocksdb://", self.app, self, table_name=self.name, loop=self.loop)


class _Tables(TableManager):
    async def on_start(self) -> None:
        for table in self.values():
            await table.maybe_start()


class _Boot(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        return [self.app.tables, *self.agents()]


class _App(faust.App):
    BootStrategy = _Boot


class Engine(Generic[T]):
    """Runs `handle` in an agent, on each value given to `deliver`. `handle` must not raise."""

    def __init__(
        self, name: str, topics: Topics, folder: Path, handle: Callable[[T], Awaitable[None]]
    ) -> None:
        self._app = app = _App(
            name,
            datadir=folder,
            tabledir=folder.absolute() / "tables",
            web_enabled=False,
            topic_allow_declare=False,
            table_standby_replicas=0,
            Table=_Table,
            TableManager=_Tables,
            cython_optimizations=True,
        )
        table = app.Table("users", changelog_topic=app.topic(topics.state, value_serializer="raw"))
        self._store: Any = table.data
        self._inputs = app.channel(maxsize=1)

        @app.agent(self._inputs)
        async def learn(stream: StreamT[T]) -> None:
            async for value in stream:
                await handle(value)

        self.assignor = app.assignor

    async def start(self) -> None:
        self._app.flow_control.resume()
        await self._app.start()

    async def stop(self) -> None:
        await self._app.stop()

    async def deliver(self, value: T) -> None:
        """Waits while the agent is a whole delivery behind."""
        await self._inputs.put(value)  # type: ignore[arg-type]

    def store(self, partition: int, *, empty: bool = False) -> Store:
        if empty:
            self.discard(partition)
        return Store(self._store._db_for_partition(partition))

    def close(self, partition: int) -> None:
        if (database := self._store._dbs.pop(partition, None)) is not None:
            with suppress(Exception):  # A failed flush loses only what the changelog has.
                database.close()

    def discard(self, partition: int) -> None:
        self.close(partition)
        with suppress(FileNotFoundError):
            shutil.rmtree(self._store.partition_path(partition))

    def keep_only(self, partitions: Collection[int]) -> None:
        """Delete the other partitions' files: a `forget` that their owner takes would miss them."""
        for path in self._store.path.glob("users-*.db"):
            if (number := int(path.stem.rpartition("-")[2])) not in partitions:
                self.discard(number)
