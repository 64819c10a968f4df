"""Writes a backup into an unused changelog.

Each partition first gets a position that workers refuse, and its real one only when all is there.
"""

import asyncio
import uuid
from collections.abc import Iterable

import msgspec
from aiokafka import TopicPartition

from nextpick.models.user import snapshot
from nextpick.schemas.errors import NextpickError
from nextpick.streams.archive.backups import Backup
from nextpick.streams.archive.placing import Placed
from nextpick.streams.archive.transport import PATIENCE_SECONDS, Reader, sending
from nextpick.streams.kafka.client import kafka_errors
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Layout
from nextpick.streams.runtime.changelog import Changelog, headers
from nextpick.streams.state.position import POSITION, Position, unfinished

_AT_ONCE = 16  # Partitions that are fenced together.


class Restore:
    """It may go over an interrupted one that had the same file, and `dropped` as many users."""

    def __init__(
        self, connection: Connection, layout: Layout, backup: Backup, dropped: int = 0
    ) -> None:
        self._connection, self._layout, self._manifest = connection, layout, backup.manifest
        self._checksum, name = backup.checksum, f"{backup.checksum}-{dropped}"
        self._unfinished = unfinished(name)
        self._places = [TopicPartition(layout.topics.state, n) for n in range(layout.partitions)]
        self._headers = [*headers(layout), ("restore", name.encode())]

    @property
    def is_in_place(self) -> bool:
        """Whether the inputs are the very ones that the backup's offsets are of."""
        ids, manifest = self._layout.ids, self._manifest
        is_same = all(ids.get(topic) == known != "" for topic, known in manifest.topic_ids.items())
        return is_same and manifest.partitions == self._layout.partitions

    async def write(self, records: Iterable[Placed]) -> None:
        await self._require_own(self._places, may_be_empty=True)
        async with sending(self._connection) as out:
            for at in self._places:
                out.add(at.topic, at.partition, POSITION, self._unfinished, headers=self._headers)
            await out.confirm()
            for partition, key, value in records:
                out.add(self._layout.topics.state, partition, key, value, headers=self._headers)
                await out.count(value)

    async def finish(self) -> None:
        """Workers can serve it from now on."""
        for start in range(0, len(self._places), _AT_ONCE):
            with kafka_errors():
                ending = map(self._finish, self._places[start : start + _AT_ONCE])
                await asyncio.wait_for(asyncio.gather(*ending), PATIENCE_SECONDS)

    async def _finish(self, at: TopicPartition) -> None:
        manifest, positions = self._manifest, self._manifest.positions
        is_as_it_was = positions and manifest.placed_by == self._layout.partitions
        position = Position(manifest.format if is_as_it_was else snapshot.FORMAT, uuid.uuid4().hex)
        position.restored = self._checksum
        position.had_format1 = any(each.had_format1 for each in positions.values())
        if self.is_in_place and (old := positions.get(at.partition)):
            position.offsets, position.topic_ids = old.offsets, old.topic_ids
            position.forwarded = old.forwarded
        async with Changelog.fenced(self._connection, self._layout, at.partition) as changelog:
            await self._require_own([at], may_be_empty=False)
            await changelog.commit({}, msgspec.json.encode(position))

    async def _require_own(self, places: list[TopicPartition], may_be_empty: bool) -> None:
        """Nobody but this restore may have written last."""
        async with Reader.of(self._connection, places) as reader:
            for at in places:
                last = await reader.last(at)
                if not (self._headers[-1] in last.headers if last else may_be_empty):
                    raise NextpickError(
                        f"the prefix {self._connection.topic_prefix} is in use, as {at.topic} "
                        "holds the state of workers or of another restore: restore into another "
                        "--topic-prefix, and start its workers afterwards"
                    )
