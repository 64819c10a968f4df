"""CSV and TSV, as programs and spreadsheets write them."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

from nextpick.logs import batches
from nextpick.logs.batches import Batch, Form, column_name
from nextpick.logs.layouts import Layouts
from nextpick.logs.log import FileLog, Unreadable
from nextpick.schemas.errors import Refusal

HEADER_LINES = 50
COLUMNS = 16_384

_SEPARATORS: tuple[Form, ...] = (",", ";", "\t", "|")


def read(lines: Iterator[str], has_header: bool, layouts: Layouts, log: FileLog) -> Iterator[Batch]:
    top = list(islice(lines, HEADER_LINES))
    if has_header:
        above, separator = _find_header(top, layouts)
        if titles := sum(bool(line.strip(',;\t| "\n')) for line in top[:above]):
            log.left_out["lines above the header"] += titles
        header = _cells(top[above], separator)
        names = list(map(column_name, header))
    else:
        above, (separator, width) = -1, _shape(top, layouts)
        header, names = ["\0"] * width, [str(number + 1) for number in range(width)]
    if len(names) > COLUMNS:
        raise Unreadable(f"a table can have at most {COLUMNS} columns", above + 1)
    for name in layouts.wanted(set(names)):
        if names.count(name) > 1:
            raise Unreadable(f"two columns are named `{name}`: rename one", above + 1)
    for numbers, rows in _runs(chain(top[above + 1 :], lines), above + 2, separator, header, log):
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        yield Batch(numbers, columns, columns.__getitem__, separator)


def _shape(top: list[str], layouts: Layouts) -> tuple[Form, int]:
    """The separator that gives most lines the columns that are asked for, and the width."""

    def merit(separator: str) -> tuple[int, int]:
        widths = Counter(len(_cells(line, separator)) for line in top)
        width, count = max(widths.items(), key=lambda pair: (pair[1], pair[0]))
        fits = layouts.fits([str(number + 1) for number in range(min(width, COLUMNS))])
        return count * bool(fits), width

    separator = max(_SEPARATORS, key=merit)
    return separator, merit(separator)[1]


def _find_header(top: list[str], layouts: Layouts) -> tuple[int, Form]:
    """The first line, and its separator, that names the columns of a log."""
    guesses = []
    for index, line in enumerate(top):
        for separator in _SEPARATORS:
            names = list(map(column_name, _cells(line, separator)))
            if layouts.fits(set(names)):
                return index, separator
            guesses.append((len(layouts.wanted(set(names))), len(names), -index, names))
    *_, back, names = max(guesses)
    raise Unreadable(layouts.complaint(names), 1 - back)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _runs(
    lines: Iterator[str], line: int, separator: str, header: list[str], log: FileLog
) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """Rows that hold data and are as wide as the header, some at a time, and their lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    first = line
    while True:
        rows: list[list[str]] = []
        fault = None
        try:
            rows.extend(islice(reader, batches.ROWS))
        except csv.Error as error:
            fault = f"the row is not valid CSV: {error}"
        end = first + reader.line_num
        if end == line:
            return
        if end - line == len(rows) and _all_plain(rows, header):
            yield range(line, end), rows
        else:
            numbers, kept = [], []
            for row in rows:
                height = 1 + "".join(row).count("\n")
                if _mend(row, line, header, log):
                    numbers.append(line)
                    kept.append(row)
                line += height
            if fault and end > line + 1:
                raise Unreadable("a quote opens here and swallows the lines below: close it", line)
            if fault:
                log.refuse(line, Refusal("invalid_field", fault))
            if kept:
                yield numbers, kept
        line = end


def _all_plain(rows: list[list[str]], header: list[str]) -> bool:
    """A quick proof that no row needs mending."""
    if set(map(len, rows)) != {len(header)}:
        return False
    leading = set(map(itemgetter(0), rows))
    return header[0] not in leading and all(map(str.strip, leading))


def _mend(row: list[str], line: int, header: list[str], log: FileLog) -> bool:
    """Bring a row to the header's width. Returns whether it holds data."""
    width = len(header)
    if not "".join(row).strip():
        return False
    if row == header:
        log.left_out["repeated headers"] += 1
        return False
    if "".join(row[width:]).strip():
        cause = f"{len(row)} cells under a header of {width}: is a separator in a cell unquoted?"
        log.refuse(line, Refusal("invalid_field", cause))
        return False
    row[width:] = [""] * (width - len(row))
    return True
