"""Parquet files, and the tables of pandas, Polars and whatever else speaks Arrow."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from nextpick.logs.batches import Batch, column_name
from nextpick.logs.columns import Coded, Moments, Numbers
from nextpick.logs.layouts import Layouts
from nextpick.logs.log import Unreadable
from nextpick.schemas.mapping import Column

ROWS = 16_384

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def of_parquet(file: Any, folders: Path, layouts: Layouts) -> Iterator[Batch]:
    """`folders` are those between the one that was named and the file. `NAME=VALUE` is a column."""
    pairs = [part.partition("=") for part in folders.parts if "=" in part]
    shared = {column_name(k): None if v == _HIVE_NULL else unquote(v) for k, _, v in pairs}
    with _plainly("the Parquet file is cut short or damaged"):
        parquet = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        written = parquet.schema_arrow.names
        columns = _wanted(written, layouts)
        parts = parquet.iter_batches(ROWS, columns=columns, use_threads=False)
        yield from _batches(parts, written, shared)


def of_table(table: Any, layouts: Layouts) -> Iterator[Batch]:
    with _plainly("it cannot be made an Arrow table"):
        written = []
        if hasattr(table, "iloc"):  # A pandas column of any objects does no harm if it is not read.
            written = list(map(str, table.columns))
            wanted = _wanted(written, layouts)
            table = table.loc[:, [name in wanted for name in written]]
        stream = pa.RecordBatchReader.from_stream(table)
        _wanted(stream.schema.names, layouts)
        parts = (part.slice(at, ROWS) for part in stream for at in range(0, len(part), ROWS))
        yield from _batches(parts, written + stream.schema.names, {})


@contextmanager
def _plainly(symptom: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Unreadable(f"{symptom} ({' '.join(map(str, error.args))[:200]})") from None


def _wanted(written: list[str], layouts: Layouts) -> list[str]:
    names = list(map(column_name, written))
    wanted = layouts.wanted(set(names))
    for name in wanted:
        if names.count(name) > 1:
            raise Unreadable(f"two columns are named `{name}`: rename one")
    return [column for column, name in zip(written, names, strict=True) if name in wanted]


def _batches(
    parts: Iterable[Any], written: Collection[str], shared: dict[str, str | None]
) -> Iterator[Batch]:
    names = dict.fromkeys([*map(column_name, written), *shared])
    row = 1
    for part in parts:
        arrays = dict(zip(map(column_name, part.schema.names), part.columns, strict=True))
        column = partial(_column, arrays, shared, len(part))
        yield Batch(range(row, row + len(part)), names, column, "arrow")
        row += len(part)


def _column(arrays: dict[str, Any], shared: dict[str, Any], count: int, name: str) -> Column:
    if name not in arrays:
        return Coded([shared[name]], np.zeros(count, np.intp))
    with _plainly(f"the column `{name}` cannot be read"):
        return _cells(arrays[name])


def _cells(array: Any) -> Column:
    kind = array.type
    if types.is_dictionary(kind):
        return _cells(array.dictionary.cast(_plain_type(kind.value_type)).take(array.indices))
    if isinstance(kind, pa.BaseExtensionType):
        return [None if cell is None else str(cell) for cell in array.to_pylist()]
    if types.is_timestamp(kind):
        return _Moments(array)
    if types.is_nested(kind):
        nested: list[Any] = array.to_pylist(maps_as_pydicts="lossy")
        return nested
    if types.is_duration(kind):
        return Numbers(_floats(array.view(pa.int64())) / _PER_SECOND[kind.unit])
    if types.is_floating(kind) or (types.is_decimal(kind) and kind.scale):
        return Numbers(_floats(array))
    if types.is_integer(kind) and not array.null_count:
        whole: Any = np.from_dlpack(array)
        if len(set(whole[:64].tolist())) > 16:  # Such as times, which seldom repeat.
            return Numbers(whole)
    if not (types.is_integer(kind) or types.is_boolean(kind)):
        array = array.cast(pa.large_string())
    coded = array.dictionary_encode("encode")
    return Coded(coded.dictionary.to_pylist(), np.from_dlpack(coded.indices))


def _plain_type(kind: Any) -> Any:
    return pa.large_string() if types.is_string_view(kind) else kind


def _floats(array: Any) -> Any:
    """With NaN where a cell is empty."""
    if array.type not in (pa.float64(), pa.int64()):
        if types.is_floating(array.type) and (pc.max(pc.abs(array)).as_py() or 0) > 2**24:
            raise ValueError("its floats are too short for such numbers, and have lost digits")
        array = array.cast(pa.string())  # By way of text, 51.501 stays 51.501.
    array = array.cast(pa.float64(), safe=False)
    if not array.null_count:
        return np.from_dlpack(array)
    floats = np.full(len(array), np.nan)
    floats[np.from_dlpack(array.is_valid().cast(pa.uint8())).view(bool)] = np.from_dlpack(
        array.drop_null()
    )
    return floats


class _Moments(Moments):
    def __init__(self, array: Any) -> None:
        super().__init__(len(array))
        self._array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
        self.has_zone = array.type.tz is not None
        # Parquet keeps instants in UTC, which says nothing of the local time.
        self._is_utc = array.type.tz in ("UTC", "Etc/UTC", "+00:00")

    def make(self) -> list[Any]:
        with _plainly("a column of times cannot be read"):
            array = self._array.cast(pa.timestamp("us", "UTC")) if self._is_utc else self._array
            cells: list[Any] = array.cast(pa.string()).to_pylist()
            return cells

    def instants(self, zone: tzinfo | None) -> tuple[Numbers, Column] | None:
        array = self._array
        if array.null_count or not (self.has_zone or zone):
            return None
        try:
            if not self.has_zone:
                array = pc.assume_timezone(array, str(zone), ambiguous="earliest")
            local = None if self._is_utc else pc.local_timestamp(array)
        except pa.ArrowInvalid:  # A time that the clocks skipped, or a zone that Arrow lacks.
            return None
        utc: Any = np.from_dlpack(array.view(pa.int64()))
        if local is None:
            return Numbers(utc / 1e6), [None] * len(self)
        offsets = (np.from_dlpack(local.view(pa.int64())) - utc) // 60_000_000
        return Numbers(utc / 1e6), offsets.tolist()
