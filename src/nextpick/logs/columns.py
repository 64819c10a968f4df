"""Columns that know something about all their cells, which saves looking at each."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np

from nextpick.schemas.mapping import Column

_REMEMBERED = 65_536


class Lazy(Sequence[Any]):
    """Cells that are only made if someone looks at them."""

    def __init__(self, count: int) -> None:
        self._count = count

    def make(self) -> list[Any]:
        raise NotImplementedError

    @cached_property
    def _cells(self) -> list[Any]:
        return self.make()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return iter(self._cells)

    def __getitem__(self, index: Any) -> Any:
        return self._cells[index]


class Coded(Lazy):
    """The distinct cells, and which of them each row has."""

    def __init__(self, distinct: list[Any], codes: np.ndarray) -> None:
        super().__init__(len(codes))
        self.distinct = distinct
        self.codes = codes

    def make(self) -> list[Any]:
        cells: list[Any] = np.fromiter(self.distinct, object)[self.codes].tolist()
        return cells


class Numbers(Lazy):
    """Cells that were numbers in the file. In `array`, an empty one is NaN."""

    def __init__(self, array: np.ndarray) -> None:
        super().__init__(len(array))
        self.array = array

    def make(self) -> list[Any]:
        empty = np.isnan(self.array)
        if not empty.any():
            cells: list[Any] = self.array.tolist()
            return cells
        mixed = np.full(len(self), None, object)
        mixed[~empty] = self.array[~empty]
        return list(mixed.tolist())

    def ends(self) -> list[float]:
        """The least and the greatest, if there are any."""
        known = self.array[~np.isnan(self.array)]
        return [known.min().item(), known.max().item()] if len(known) else []


class Moments(Lazy):
    """Cells that were times in the file. Each reads as ISO 8601."""

    has_zone: bool

    def instants(self, zone: tzinfo | None) -> tuple[Numbers, Column] | None:
        """Epoch seconds and offsets in minutes, unless a cell needs to be looked at."""
        raise NotImplementedError


class Memo(dict[Any, Any]):
    """Works on each distinct cell once, so that equal cells also share one object."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __missing__(self, cell: Hashable) -> Any:
        if len(self) >= _REMEMBERED:
            self.clear()
        value = self._work(cell)
        if not isinstance(value, Exception) and (type(cell) is not str or len(cell) <= 1024):
            self[cell] = value
        return value


def distinct(cells: Column) -> Column:
    """Every cell at least once."""
    return cells.distinct if isinstance(cells, Coded) else cells


def like(cells: Column, others: list[Any]) -> Column:
    """The column, with `others` in place of its `distinct` cells."""
    return Coded(others, cells.codes) if isinstance(cells, Coded) else others


def each(work: Callable[[Any], Any], cells: Column) -> Column:
    return like(cells, list(map(work, distinct(cells))))
