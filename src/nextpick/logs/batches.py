"""Rows, some at a time and by column: the form that every format is brought to."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain, compress, islice
from typing import Any, Literal, NamedTuple

from nextpick.schemas.mapping import SIGNAL, Column, dig

ROWS = 512

Object = tuple[int, dict[str, Any]]  # With its line.
Objects = Iterator[Object]
Sift = Callable[[list[Object]], list[Object]]
# A table's separator, where every cell is text. Otherwise cells have types.
Form = Literal[",", ";", "\t", "|", "objects", "arrow", "topic"]


class Batch(NamedTuple):
    """Each row's line, every column's name, and a way to get a column by one of those names.

    A cell is None where an object lacks the key.
    """

    lines: Sequence[int]
    names: Collection[str]
    column: Callable[[str], Column]
    form: Form

    def lookup(self, path: str) -> Column | None:
        if (found := root(path, self.names)) is None:
            return None
        name, inside = found
        return dig(self.column(name), inside) if inside else self.column(name)

    def keep(self, kept: Sequence[bool]) -> "Batch":
        def column(name: str) -> Column:
            return list(compress(self.column(name), kept))

        return self._replace(lines=list(compress(self.lines, kept)), column=column)


def column_name(written: str) -> str:
    """`Device ID` and `device-id` are both `device_id`. A signal's name stays as it is written."""
    written = written.strip()
    if written.startswith(SIGNAL):
        return written
    return "_".join(written.replace("-", " ").lower().split())


def root(path: str, names: Collection[str]) -> tuple[str, str] | None:
    """The column that a path starts in, and the rest of the path."""
    start = path
    while start:
        if (name := column_name(start)) in names:
            return name, path[len(start) + 1 :]
        start = start.rpartition(".")[0]
    return None


def of_objects(objects: Objects, sift: Sift | None = None) -> Iterator[Batch]:
    """`sift` takes away the objects that are no events, and may leave a batch empty."""
    while some := list(islice(objects, ROWS)):
        some = sift(some) if sift else some
        lines, rows = zip(*some, strict=True) if some else ((), ())
        keys: dict[str, list[str]] = {}
        for key in dict.fromkeys(chain.from_iterable(rows)):
            keys.setdefault(column_name(key), []).append(key)
        yield Batch(lines, keys, partial(_column, rows, keys), "objects")


def _column(rows: Sequence[dict[str, Any]], keys: dict[str, list[str]], name: str) -> Column:
    first, *others = keys[name]
    column = [row.get(first) for row in rows]
    for key in others:
        column = [row.get(key, old) for row, old in zip(rows, column, strict=True)]
    return column
