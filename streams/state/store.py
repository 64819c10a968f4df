"""One partition of the RocksDB table: a local copy of the changelog, safe to lose."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
import rocksdict

Changes = Mapping[bytes, bytes | None]  # None deletes the key.

_MARK = b"\x00mark"
_ERASED = b"\x00erased"


class StoreFailure(Exception):
    """RocksDB could not read or write."""

    @property
    def is_damage(self) -> bool:
        """Whether the files are bad, rather than the disk."""
        return any(sign in str(self) for sign in ("Corruption", "No such file", "Invalid argument"))


class Mark(msgspec.Struct):
    """The checkpoint that the store has reached, and its offset in the changelog."""

    offset: int
    lineage: str
    erasures: int
    scrubs: int = 0


@contextmanager
def _rocksdb() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rocksdict raises nothing more exact.
        raise StoreFailure(str(error)) from None


def open_database(path: Path) -> rocksdict.Rdict:
    blocks = rocksdict.BlockBasedOptions()
    blocks.disable_cache()  # `Users` holds what is read twice. Indexes and filters stay in memory.
    blocks.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(16 * 2**20)
    options.set_compression_type(rocksdict.DBCompressionType.none())  # Snapshots come compressed.
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_memtable_whole_key_filtering(True)
    options.set_level_zero_file_num_compaction_trigger(8)  # Each file spans all of the keys.
    options.set_keep_log_file_num(2)
    unlogged = rocksdict.WriteOptions()
    # The changelog is the write-ahead log.
    unlogged.disable_wal = True  # type: ignore[method-assign, assignment]
    with _rocksdb():
        database = rocksdict.Rdict(str(path), options)
        database.set_write_options(unlogged)
    return database


class Store:
    """Every method raises `StoreFailure`."""

    def __init__(self, database: rocksdict.Rdict) -> None:
        self._database = database
        self.holds_erased = self.get(_ERASED) is not None
        self._scrubs = mark.scrubs if (mark := self.mark()) else 0

    def get(self, key: bytes) -> bytes | None:
        try:
            value: bytes | None = self._database.get(key)
        except Exception as error:
            raise StoreFailure(str(error)) from None
        return value

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        with _rocksdb():
            return list(map(self._database.get, keys))

    def scan(self, start: bytes, end: bytes, count: int) -> list[tuple[bytes, bytes]]:
        """Up to `count` entries from `start` on, before `end`."""
        found: list[tuple[bytes, bytes]] = []
        with _rocksdb():
            cursor = self._database.iter()
            try:
                cursor.seek(start)
                while cursor.valid() and cursor.key() < end and len(found) < count:
                    found.append((cursor.key(), cursor.value()))
                    cursor.next()
                cursor.status()
            finally:
                del cursor  # Or a traceback keeps it, and it keeps the database from closing.
        return found

    def mark(self) -> Mark | None:
        stored = self.get(_MARK)
        return msgspec.json.decode(stored, type=Mark) if stored else None

    def write(self, changes: Changes, mark: Mark | None = None) -> None:
        """All of it or none."""
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        if mark:
            if mark.scrubs != self._scrubs:
                batch.put(_ERASED, b"")
                self._scrubs, self.holds_erased = mark.scrubs, True
            batch.put(_MARK, msgspec.json.encode(mark))
        with _rocksdb():
            self._database.write(batch)

    async def scrub(self) -> None:
        """Rewrite the files, which hold a deleted value until then."""
        self.holds_erased = False
        thorough = rocksdict.CompactOptions()
        thorough.set_bottommost_level_compaction(
            rocksdict.BottommostLevelCompaction.force_optimized()
        )
        work = asyncio.create_task(
            asyncio.to_thread(self._database.compact_range, None, None, thorough)
        )
        with _rocksdb():
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                self._database.cancel_all_background(True)  # It cannot close while in use.
                await work
                raise
            if not self.holds_erased:
                self._database.delete(_ERASED)
