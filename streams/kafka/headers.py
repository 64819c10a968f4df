"""Kafka accepts a header name that is not UTF-8, and aiokafka can never read past that record."""

from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record import default_records, memory_records


class _Lenient(bytearray):
    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _Lenient(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch(default_records._DefaultRecordBatchPy):  # type: ignore[misc]
    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer: bytearray = _Lenient(self._buffer)


def read_leniently() -> None:
    """Switch this process to aiokafka's slower Python parser, mended to read such a name."""
    memory_records.DefaultRecordBatch = _Batch
    fetcher.MemoryRecords = memory_records._MemoryRecordsPy
