"""Faust's extension points, and what nextpick puts in them.

Faust supplies the service tree, the agents and their streams, the RocksDB table, and the sticky
assignor that keeps a user's partitions together and tells every worker where they are. Its
consumer is left out, as it spends several asyncio tasks on each message, and so is its table
recovery, which neither fences a former owner nor expects transaction markers.
"""

import asyncio
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import faust
from faust.app.base import BootStrategy
from faust.stores import rocksdb
from faust.tables.manager import TableManager
from faust.transport.conductor import Conductor
from faust.types import ServiceT

from nextpick.streams.state.store import Store


class BatchConductor(Conductor):
    """Faust tells it of each agent's topics, and it hands that agent whole batches of them."""

    async def deliver(self, topic: str, batch: Any) -> None:
        for channel in [channel for channel in self._topics if topic in channel.topics]:
            await channel.put(batch)


class _RocksDB(rocksdb.Store):
    def _open_for_partition(self, partition: int) -> Store:
        return Store(self.partition_path(partition))


class PartitionedTable(faust.Table[bytes, bytes]):
    """A table that is read and written a partition at a time, behind a fenced changelog."""

    def _new_store(self) -> _RocksDB:
        return _RocksDB("rocksdb://", self.app, self, table_name=self.name, loop=self.loop)

    @property
    def _rocksdb(self) -> Any:
        return self.data

    @cached_property
    def _turns(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def turn(self) -> None:
        """Opening and closing hold up the event loop, so requests get a turn between two.

        On a full disk, RocksDB takes a second to close.
        """
        async with self._turns:
            await asyncio.sleep(0.003)

    async def open_partition(self, partition: int, *, empty: bool = False) -> Store:
        await self.turn()
        if empty:
            self.delete_partition(partition)
        store: Store = self._rocksdb._db_for_partition(partition)
        return store

    def close_partition(self, partition: int) -> None:
        if store := self._rocksdb._dbs.pop(partition, None):
            store.close()

    def delete_partition(self, partition: int) -> None:
        self.close_partition(partition)
        with suppress(FileNotFoundError):
            shutil.rmtree(self._rocksdb.partition_path(partition))

    def keep_only(self, partitions: Collection[int]) -> None:
        """Delete the other partitions' files: a `forget` that their owner takes would miss them."""
        for path in self._rocksdb.path.glob(f"{self.name}-*.db"):
            if (number := int(path.stem.rpartition("-")[2])) not in partitions:
                self.delete_partition(number)


class _Tables(TableManager):
    async def on_start(self) -> None:
        for table in self.values():
            await table.maybe_start()


class _Boot(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        return [self.app.tables, *self.agents()]


class BatchApp(faust.App):
    """An app whose agents get batches from `InputConsumer`, in place of single messages."""

    BootStrategy = _Boot

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(
            name,
            Table=PartitionedTable,
            TableManager=_Tables,
            web_enabled=False,  # It would serve the table's contents, on every interface.
            topic_allow_declare=False,
            table_standby_replicas=0,
            cython_optimizations=True,
            **settings,
        )

    @cached_property
    def conductor(self) -> BatchConductor:
        return BatchConductor(self)

    def _new_conductor(self) -> BatchConductor:
        return self.conductor

    async def on_started(self) -> None:
        self.flow_control.resume()
