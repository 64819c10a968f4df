"""Kafka's record batches, read in bounded memory whatever they hold. Importing this applies it.

aiokafka inflates all that it fetched at once, without a limit, and can never read past a header
name that is not UTF-8.
"""

import mmap
import struct
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import cramjam
from aiokafka import codec
from aiokafka.consumer import fetcher
from aiokafka.record import default_records, memory_records

from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal

OVERSIZE = "nextpick-oversize"  # A header on the record that stands in for a refused batch.

_HEADER = 61  # Bytes before a batch's records.
_LENGTH, _ATTRIBUTES, _COUNT = 8, 22, 57  # Where those are. The codec is in the lowest three bits.
_SNAPPY = 2
_INFLATE: dict[int, Any] = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
_FETCH_BYTES = 4 * 2**20  # Of a partition's records, after which the rest is fetched again.
_scratch = mmap.mmap(-1, limits.BATCH_BYTES, mmap.MAP_PRIVATE)


class Record(NamedTuple):
    """What nextpick uses of aiokafka's records."""

    offset: int
    timestamp: int
    timestamp_type: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    checksum: None = None


def whole(value: bytes) -> bytes:
    """As a consumer's `value_deserializer`, this makes it give each `Batch` in place of records."""
    return value


def refuse_oversize(headers: dict[str, bytes | None]) -> None:
    if count := headers.get(OVERSIZE):
        raise Refusal(
            "over_limit",
            f"the batch of {count[:12].decode(errors='replace')} records that ends here is over "
            f"{limits.BATCH_BYTES} bytes uncompressed: lower the producer's batch size",
        )


class Batch:
    """It stays compressed until it is iterated over."""

    def __init__(self, packed: bytes, is_whole: bool) -> None:
        self._packed = packed
        self._parsed = default_records.DefaultRecordBatch(packed)
        self._is_whole = is_whole
        self.offset: int = self._parsed.next_offset - 1  # Of its last record.
        self.size = len(packed)  # Inflated, once it has been.
        self.count = int.from_bytes(packed[_COUNT:_HEADER])
        self.fetched = time.time()
        by_broker = self._parsed.timestamp_type
        self.timestamp: int = self.max_timestamp if by_broker else self.first_timestamp

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parsed, name)

    def __iter__(self) -> Iterator[Any]:
        return iter([self] if self._is_whole else self.records())

    def __next__(self) -> Any:
        return next(self._parsed)  # aiokafka reads a transaction's marker so.

    def records(self) -> list[Record]:
        plain = self._inflated()
        if plain is None:
            headers: Any = [(OVERSIZE, str(self.count).encode())]
            return [
                Record(self.offset, self.max_timestamp, self.timestamp_type, None, b"", headers)
            ]
        self.size = len(plain)
        try:
            return list(default_records.DefaultRecordBatch(plain))
        except UnicodeDecodeError:
            lenient = default_records._DefaultRecordBatchPy(plain)
            lenient._buffer = _Lenient(plain)
            return list(lenient)

    def _inflated(self) -> bytes | None:
        """The same batch without compression, or None if that is too large."""
        packed, method = self._packed, self._packed[_ATTRIBUTES] & 7
        if not method:
            return packed
        if method == _SNAPPY:  # It cannot pack more than 22 bytes into one.
            body = codec.snappy_decode(packed[_HEADER:])
        else:
            try:
                body = _scratch[: _INFLATE[method].decompress_into(packed[_HEADER:], _scratch)]
            except cramjam.DecompressionError:
                return None
        header = bytearray(packed[:_HEADER])
        header[_ATTRIBUTES] -= method
        struct.pack_into(">i", header, _LENGTH, _HEADER - _LENGTH - 4 + len(body))
        return bytes(header) + body if len(body) <= limits.BATCH_BYTES else None


class _Lenient(bytearray):
    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _Lenient(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Fetched(memory_records._MemoryRecordsPy):  # type: ignore[misc]
    """What one fetch brought from one partition."""

    is_whole = False
    _last: Batch | None = None
    _inflated = 0

    def has_next(self) -> bool:
        self._inflated += self._last.size if self._last else 0
        return self._next_slice is not None and self._inflated < _FETCH_BYTES

    def next_batch(self) -> Any:
        if self._next_slice[self.MAGIC_OFFSET] < 2:  # From before Kafka 0.11.
            self._last = None
            return super().next_batch()
        self._last = Batch(bytes(self._next_slice), self.is_whole)
        self._cache_next()
        return self._last


class _Records(fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self) -> Any:
        self._records.is_whole = self._value_deserializer is whole
        return super()._unpack_records()

    def _consumer_record(self, at: Any, record: Any) -> Any:
        return record if self._records.is_whole else super()._consumer_record(at, record)


fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _Records
