"""Rows, a few hundred at a time and by column: the form that every file format is brought to."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

ROWS = 256

Columns = dict[str, Sequence[Any]]
Objects = Iterator[tuple[int, dict[str, Any]]]


class Batch(NamedTuple):
    """Each row's line, every column's name, and at least the columns that nextpick knows.

    A cell is None where an object lacks the key. `separator` is that of a table.
    """

    lines: Sequence[int]
    names: Collection[str]
    columns: Columns
    separator: str | None = None


def column_name(written: str) -> str:
    """`Device ID` and `device-id` are both `device_id`."""
    return "_".join(written.replace("-", " ").lower().split())


def of_objects(objects: Objects, known: Collection[str]) -> Iterator[Batch]:
    while some := list(islice(objects, ROWS)):
        lines, rows = zip(*some, strict=True)
        names = {key: column_name(key) for key in dict.fromkeys(chain.from_iterable(rows))}
        columns: Columns = {}
        for key, name in names.items():
            if name in known:
                earlier = columns.get(name, [None] * len(rows))
                columns[name] = [row.get(key, old) for row, old in zip(rows, earlier, strict=True)]
        yield Batch(lines, names.values(), columns)
