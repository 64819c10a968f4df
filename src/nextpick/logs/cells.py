"""From a file's cells to a record's values. Only spellings are undone here; the rules come later.

A cell that cannot be read becomes a `Refusal`. No record type accepts one, so the reader meets it
in its row.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import Any
from uuid import UUID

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
_PLAIN_IDS = re.compile(r"[-.:_0-9A-Za-z]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
_CLOCK = re.compile(r"(\d{1,4}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)")
_POSITION = ("latitude", "longitude")
_NUMBERS = ("tz_offset_minutes", "duration", *_POSITION)
_SPELLED = {*_NUMBERS, "direction", "context"}  # The rest is text as it is.
_DIRECTIONS = {
    **dict.fromkeys(("outgoing", "out", "outbound", "dialled", "dialed"), "outgoing"),
    **dict.fromkeys(("incoming", "in", "inbound", "received"), "incoming"),
    "missed": "missed",
}


class Cells:
    """Reads the cells of one file. Only a table's text is tidied: other formats keep theirs."""

    def __init__(self, reading: Reading, form: Form, doubts: Doubts) -> None:
        self._form = form
        self._is_table = form not in ("objects", "arrow", "topic")
        self._times = Times(reading.date_order, doubts)
        self._decimal = Choice("--decimal", reading.decimal, ("point", "comma"), doubts)
        self._memos = Memo(lambda field: Memo(partial(self._read, field)))

    def column(self, field: str, cells: Column) -> Column:
        if field == "timestamp":
            if isinstance(cells, Numbers | Moments):
                return cells
            if not self._is_table:
                cells = [cell if type(cell) in (str, int, float) else plain(cell) for cell in cells]
            # A topic's records are read one by one, so none can show the date order of another.
            return cells if self._form == "topic" else self._times.column(cells)
        if isinstance(cells, Numbers) and field in ("duration", *_POSITION):
            return cells
        memo, given = self._memos[field], distinct(cells)
        kinds = {str} if self._is_table and type(given) is tuple else set(map(type, given))
        if not self._is_table and field not in _SPELLED and kinds <= {str, NoneType}:
            if not _SURROGATE.search("".join(filter(None, given))):
                if field != "contact":
                    return like(cells, [cell or None for cell in given])
                if None not in given:
                    return cells
        elif kinds == {str} and field in ("id", *_POSITION):  # These seldom repeat.
            written = "".join(given)
            if field == "id" and all(given) and _PLAIN_IDS.fullmatch(written):
                return cells
            if field != "id" and self._is_table and (positions := self._positions(written, cells)):
                return positions
        if kinds == {str}:
            return each(memo.__getitem__, cells)
        if kinds <= {int, NoneType} and field in _NUMBERS:
            return cells
        if kinds <= {int, float, NoneType} and field in ("duration", *_POSITION):
            return cells
        return like(cells, [memo[c] if type(c) is str else self._typed(field, c) for c in given])

    def _read(self, field: str, cell: str) -> Any:
        if field in _NUMBERS:
            return self._number(field, cell.strip())
        if field == "direction":
            return self._direction(cell.strip())
        if field == "context":
            return _object(cell.strip())
        if not self._is_table:
            if _SURROGATE.search(cell):
                return _not_unicode(field)
            return cell if cell or field == "contact" else None
        return self._text(field, code(cell) if field.startswith(SIGNAL) else cell.strip())

    def _typed(self, field: str, cell: Any) -> Any:
        """A cell that is not text."""
        if cell is None:  # A data frame has no other way to leave a cell empty.
            return "" if field == "contact" and self._form == "arrow" else None
        if field == "direction":
            return self._memos[field][code(cell)] or cell
        if type(cell) is float:
            # A data frame writes 60.0 in a column that has gaps. Past 2**53, digits have been lost.
            return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
        if type(cell) in (int, bool):
            return cell
        if field == "context" and type(cell) is dict:  # Arrow gives every row every name.
            signals = {name: plain(value) for name, value in cell.items() if value is not None}
            text = "".join(part for pair in signals.items() for part in pair if type(part) is str)
            return _not_unicode(field) if _SURROGATE.search(text) else signals
        return self._memos[field][text] if type(text := plain(cell)) is str else cell

    def _direction(self, cell: str) -> Any:
        word = unicodedata.normalize("NFKC", cell[:20]).lower()
        if word in _NO_VALUE:
            return None
        remedy = "`map`" if self._form == "topic" else "--map direction=1:incoming,2:outgoing"
        return _DIRECTIONS.get(word) or Refusal(
            "invalid_field",
            f"`direction` is {word!r}, not outgoing, incoming or missed: translate the codes "
            f"with {remedy}",
        )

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
        if field == "duration":
            cell = cell.removesuffix("s")  # As Protobuf writes it.
        spelled = numbers.readings(cell, thousands=field == "duration")
        if not spelled:
            return Refusal("invalid_field", f"`{field}` is not a number")
        # A spreadsheet separates with semicolons where its decimal mark is a comma.
        usual = "point" if "." in cell and self._form != ";" else None
        value = self._decimal.read(cell, {mark: float(n) for mark, n in spelled.items()}, usual)
        is_whole = field == "tz_offset_minutes" and type(value) is float and value.is_integer()
        return int(value) if is_whole else value


def plain(cell: Any) -> Any:
    """The values that Arrow and Avro have beyond JSON's, as text."""
    if isinstance(cell, date):
        return cell.isoformat().replace("+00:00", "Z")
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    return str(cell) if isinstance(cell, UUID | Decimal) else cell


def _not_unicode(field: str) -> Refusal:
    return Refusal("invalid_field", f"`{field}` is not valid Unicode")


def _object(cell: str) -> Any:
    """A table holds an object as JSON text."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(cell)
    return None if cell.lower() in _NO_VALUE else cell
