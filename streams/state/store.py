"""One partition of the RocksDB table: a local copy of the changelog, safe to lose.

Heads have a column family of their own. They are most of what is written and little of what is
kept, so compacting them with the rest would rewrite that several times as often.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import rocksdict

from nextpick.streams.state.layout import HEAD

Changes = Mapping[bytes, bytes | None]  # None deletes the key.

_HEADS = "heads"
_MARK = b"\x00mark"
_ERASED = b"\x00erased"


class StoreFailure(Exception):
    """RocksDB could not read or write."""

    @property
    def is_damage(self) -> bool:
        """Whether the files are bad, rather than the disk."""
        return any(sign in str(self) for sign in ("Corruption", "No such file", "Invalid argument"))


class Mark(msgspec.Struct, order=True):
    """The checkpoint that the store has reached, and its offset in the changelog."""

    offset: int
    lineage: str
    erasures: int
    scrubs: int = 0


_decode_mark = msgspec.json.Decoder(Mark).decode


@contextmanager
def _rocksdb() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rocksdict raises nothing more exact.
        raise StoreFailure(str(error)) from None


def _options() -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    blocks.disable_cache()  # `Users` holds what is read twice. Indexes and filters stay in memory.
    blocks.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.create_missing_column_families(True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(12 * 2**20)
    options.set_compression_type(rocksdict.DBCompressionType.none())  # Snapshots come compressed.
    options.set_memtable_prefix_bloom_ratio(0.002)
    options.set_memtable_whole_key_filtering(True)
    options.set_level_zero_file_num_compaction_trigger(8)  # Each file spans all of the keys.
    options.set_keep_log_file_num(2)
    return options


def _scan(
    family: rocksdict.Rdict, start: bytes, end: bytes, count: int
) -> list[tuple[bytes, bytes]]:
    found: list[tuple[bytes, bytes]] = []
    with _rocksdb():
        cursor = family.iter()
        try:
            cursor.seek(start)
            while cursor.valid() and cursor.key() < end and len(found) < count:
                found.append((cursor.key(), cursor.value()))
                cursor.next()
            cursor.status()
        finally:
            del cursor  # Or a traceback keeps it, and it keeps the database from closing.
    return found


class Store:
    """Every method raises `StoreFailure`."""

    def __init__(self, path: Path) -> None:
        unlogged = rocksdict.WriteOptions()
        # The changelog is the write-ahead log.
        unlogged.disable_wal = True  # type: ignore[method-assign, assignment]
        with _rocksdb():
            self._rest = rocksdict.Rdict(str(path), _options(), {_HEADS: _options()})
            self._heads = self._rest.get_column_family(_HEADS)
            self._families = self._heads, self._rest
            for family in self._families:
                family.set_write_options(unlogged)
        try:
            self.holds_erased = self.get(_ERASED) is not None
            self._scrubs = mark.scrubs if (mark := self.mark()) else 0
        except StoreFailure:
            self.close()
            raise

    def close(self) -> None:
        """This raises nothing."""
        for family in self._families:
            with suppress(Exception):  # A failed flush loses only what the changelog has.
                family.close()

    def get(self, key: bytes) -> bytes | None:
        return self.get_all([key])[0]

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """They begin with the same letter."""
        family: Any = self._heads if keys[0][:1] == HEAD else self._rest
        try:
            return list(family.get(keys))
        except Exception as error:
            raise StoreFailure(str(error)) from None

    def scan(self, start: bytes, end: bytes, count: int) -> list[tuple[bytes, bytes]]:
        """Up to `count` entries from `start` on, before `end`."""
        heads = _scan(self._heads, max(start, HEAD), end, count)
        return sorted(heads + _scan(self._rest, start, end, count))[:count]

    def mark(self) -> Mark | None:
        """The two families reach the disk at different times, so this is the earlier one's."""
        with _rocksdb():
            stored = [family.get(_MARK) for family in self._families]
        marks = [_decode_mark(each) for each in stored if each]
        return min(marks) if len(marks) == len(stored) else None

    def write(self, changes: Changes, mark: Mark | None = None) -> None:
        """The mark comes last, so a recovery repeats what a fault cut short.

        A batch of RocksDB's would take twice as long, as it copies all values once more.
        """
        with _rocksdb():
            for key, value in changes.items():
                family = self._heads if key[:1] == HEAD else self._rest
                if value is None:
                    family.delete(key)
                else:
                    family.put(key, value)
            if mark:
                if mark.scrubs != self._scrubs:
                    self._rest.put(_ERASED, b"")
                    self._scrubs, self.holds_erased = mark.scrubs, True
                for family in self._families:
                    family.put(_MARK, msgspec.json.encode(mark))

    async def scrub(self) -> None:
        """Rewrite the files, which hold a deleted value until then."""
        self.holds_erased = False
        work = asyncio.create_task(asyncio.to_thread(self._compact))
        with _rocksdb():
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                self._rest.cancel_all_background(True)  # It cannot close while in use.
                await work
                raise
            if not self.holds_erased:
                self._rest.delete(_ERASED)

    def _compact(self) -> None:
        thorough = rocksdict.CompactOptions()
        thorough.set_bottommost_level_compaction(
            rocksdict.BottommostLevelCompaction.force_optimized()
        )
        for family in self._families:
            family.compact_range(None, None, thorough)
