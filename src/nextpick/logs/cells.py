"""From a file's cells to a record's values. Only spellings are undone here; the rules come later.

A cell that cannot be read becomes a `Refusal`. No record type accepts one, so the reader meets it
in its row.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import orjson

from nextpick.logs import numbers
from nextpick.logs.batches import Form
from nextpick.logs.choices import Choice, Doubts
from nextpick.logs.columns import Memo, Moments, Numbers, distinct, each, like
from nextpick.logs.dates import Times
from nextpick.logs.settings import Reading
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.mapping import SIGNAL, Column, code

_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"}
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
_PLAIN = re.compile(r"[-.0-9]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
_CLOCK = re.compile(r"(\d{1,4}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)")
_POSITION = ("latitude", "longitude")
_NUMBERS = ("tz_offset_minutes", "duration", *_POSITION)
_DIRECTIONS = {
    **dict.fromkeys(("outgoing", "out", "outbound", "dialled", "dialed"), "outgoing"),
    **dict.fromkeys(("incoming", "in", "inbound", "received"), "incoming"),
    "missed": "missed",
}


class Cells:
    """Reads the cells of one file. Only a table's text is tidied: other formats keep theirs."""

    def __init__(self, reading: Reading, form: Form, doubts: Doubts) -> None:
        self._form = form
        self._is_table = form not in ("objects", "arrow")
        self._times = Times(reading.date_order, doubts)
        self._decimal = Choice("--decimal", reading.decimal, ("point", "comma"), doubts)
        self._memos = Memo(lambda field: Memo(partial(self._read, field)))

    def column(self, field: str, cells: Column) -> Column:
        if field == "timestamp":
            return cells if isinstance(cells, Numbers | Moments) else self._times.column(cells)
        if isinstance(cells, Numbers) and field in ("duration", *_POSITION):
            return cells
        memo = self._memos[field]
        try:
            written = "".join(distinct(cells))
        except TypeError:
            read = [memo[c] if type(c) is str else self._typed(field, c) for c in distinct(cells)]
            return like(cells, read)
        plain = self._is_table and field in _POSITION and self._positions(written, cells)
        return plain or each(memo.__getitem__, cells)

    def _read(self, field: str, cell: str) -> Any:
        if field in _NUMBERS:
            return self._number(field, cell.strip())
        if field == "direction":
            return _direction(cell.strip())
        if field == "context":
            return _object(cell.strip())
        if not self._is_table:
            if _SURROGATE.search(cell):
                return Refusal("invalid_field", f"`{field}` is not valid Unicode")
            return cell if cell or field == "contact" else None
        return self._text(field, code(cell) if field.startswith(SIGNAL) else cell.strip())

    def _typed(self, field: str, cell: Any) -> Any:
        """A cell that is not text."""
        if cell is None:  # A data frame has no other way to leave a cell empty.
            return "" if field == "contact" and self._form == "arrow" else None
        if field == "direction":
            return _direction(code(cell))
        if field == "context" and type(cell) is dict:
            memo = self._memos[field + "."]
            exact = {
                k: memo[v] if type(v) is str and not v.isascii() else v for k, v in cell.items()
            }
            return memo[keys] if _SURROGATE.search(keys := "".join(map(str, cell))) else exact
        # A data frame writes 60.0 in a column that has gaps. Past 2**53, digits have been lost.
        if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
            return int(cell)
        return cell

    def _positions(self, written: str, cells: Sequence[str]) -> list[float | None] | None:
        """A plainly written column at once: positions seldom repeat, so a memo would not help."""
        if "." in written and _PLAIN.fullmatch(written) and self._decimal.shown({"point"}):
            with suppress(ValueError):
                return [float(cell) if cell else None for cell in cells]
        return None

    def _text(self, field: str, cell: str) -> Any:
        if kept := _KEPT_AS_TEXT.fullmatch(cell):
            cell = kept[1]
        elif "\n" in cell:
            return Refusal("invalid_field", f"`{field}` spans lines: is a quote unclosed?")
        elif _ROUNDED.fullmatch(cell):
            return Refusal(
                "invalid_field",
                f"`{field}` was rounded by a spreadsheet, like 4.48E+11: export it again "
                "with that column formatted as text",
            )
        # One character past the limit is enough for the record's type to refuse it.
        cell = unicodedata.normalize("NFC", cell[: 4 * limits.ID_LENGTH])[: limits.ID_LENGTH + 1]
        return cell.replace("\xa0", " ") if cell or field == "contact" else None

    def _number(self, field: str, cell: str) -> Any:
        if cell.lower() in _NO_VALUE:
            return None
        if field == "duration" and (clock := _CLOCK.fullmatch(cell)):
            return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
        spelled = numbers.readings(cell, thousands=field == "duration")
        if not spelled:
            return Refusal("invalid_field", f"`{field}` is not a number")
        # A spreadsheet separates with semicolons where its decimal mark is a comma.
        usual = "point" if "." in cell and self._form != ";" else None
        value = self._decimal.read(cell, {mark: float(n) for mark, n in spelled.items()}, usual)
        is_whole = field == "tz_offset_minutes" and type(value) is float and value.is_integer()
        return int(value) if is_whole else value


def _direction(cell: str) -> Any:
    word = unicodedata.normalize("NFKC", cell[:20]).lower()
    if word in _NO_VALUE:
        return None
    return _DIRECTIONS.get(word) or Refusal(
        "invalid_field",
        f"`direction` is {word!r}, not outgoing, incoming or missed: translate the codes, as in "
        "--map direction=1:incoming,2:outgoing",
    )


def _object(cell: str) -> Any:
    """A table holds an object as JSON text."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(cell)
    return None if cell.lower() in _NO_VALUE else cell
