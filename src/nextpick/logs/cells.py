"""From a file's cells to a record's values. Only spellings are undone here; the rules come later.

A cell that cannot be read becomes a `Refusal`, and one that depends on the rest of the file
becomes a `Later`. No record type accepts either, so the reader meets them in their rows.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from nextpick.logs import numbers
from nextpick.logs.choices import Choice
from nextpick.logs.dates import Times
from nextpick.logs.settings import Reading
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal

_REMEMBERED = 65_536
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"}
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
_PLAIN = re.compile(r"[-.0-9]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
_POSITION = ("latitude", "longitude")
_NUMBERS = ("tz_offset_minutes", "duration", *_POSITION)


class _Memo(dict[str, Any]):
    """Reads each distinct cell once, so that equal cells also share one object."""

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read

    def __missing__(self, cell: str) -> Any:
        if len(self) >= _REMEMBERED:
            self.clear()
        value = self._read(cell.strip())
        if len(cell) <= limits.ID_LENGTH:
            self[cell] = value
        return value


class Cells:
    """Reads the cells of one file. `separator` is that of a table."""

    def __init__(self, reading: Reading, separator: str | None) -> None:
        self._separator = separator
        self._times = Times(reading.date_order)
        self._decimal = Choice("--decimal", reading.decimal, ("point", "comma"))
        self._memos = {field: _Memo(partial(self._number, field)) for field in _NUMBERS}
        self._memos["direction"] = _Memo(_direction)

    def column(self, field: str, cells: Sequence[Any]) -> Iterable[Any]:
        if field == "timestamp":
            return self._times.column(cells)
        if (memo := self._memos.get(field)) is None:
            memo = self._memos[field] = _Memo(partial(self._text, field))
        if self._separator and field != "direction":
            return (field in _POSITION and self._positions(cells)) or map(memo.__getitem__, cells)
        if field == "tz_offset_minutes":  # A data frame writes 60.0 in a column that has gaps.
            cells = [str(cell) if type(cell) is float else cell for cell in cells]
        return [memo[cell] if type(cell) is str else cell for cell in cells]

    def _positions(self, cells: Sequence[str]) -> list[float | None] | None:
        """A plainly written column at once: positions seldom repeat, so a memo would not help."""
        written = "".join(cells)
        if "." in written and _PLAIN.fullmatch(written) and self._decimal.shown({"point"}):
            with suppress(ValueError):
                return [float(cell) if cell else None for cell in cells]
        return None

    def _text(self, field: str, cell: str) -> Any:
        if self._separator:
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
        elif _SURROGATE.search(cell):
            return Refusal("invalid_field", f"`{field}` is not valid Unicode")
        # One character past the limit is enough for the record's type to refuse it.
        cell = unicodedata.normalize("NFC", cell[: 4 * limits.ID_LENGTH])[: limits.ID_LENGTH + 1]
        return cell.replace("\xa0", " ") if cell or field == "contact" else None

    def _number(self, field: str, cell: str) -> Any:
        if cell.lower() in _NO_VALUE:
            return None
        spelled = numbers.readings(cell, thousands=field == "duration")
        if not spelled:
            return Refusal("invalid_field", f"`{field}` is not a number")
        # A spreadsheet separates with semicolons where its decimal mark is a comma.
        usual = "point" if "." in cell and self._separator != ";" else None
        value = self._decimal.read(cell, {mark: float(n) for mark, n in spelled.items()}, usual)
        is_whole = field == "tz_offset_minutes" and type(value) is float and value.is_integer()
        return int(value) if is_whole else value


def _direction(cell: str) -> str | None:
    word = unicodedata.normalize("NFKC", cell[:20]).lower()
    return None if word in _NO_VALUE else word
