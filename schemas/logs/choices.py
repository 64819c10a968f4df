"""Conventions that one cell may not show but the rest of its file can, such as the date order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from schemas.errors import Refusal
from schemas.logs.log import Unreadable


@dataclass(slots=True)
class Later:
    """A cell whose value is known once the whole file has been seen."""

    settle: Callable[[], Any]


class Choice:
    """One convention of one file. `given` is the value of `flag`."""

    def __init__(self, flag: str, given: str) -> None:
        self._flag = flag
        self._given = given
        self._possible: set[str] | None = None

    def read(self, cell: str, readings: Mapping[str, Any], usual: str | None = None) -> Any:
        """The cell's value, from its value under each convention that it fits.

        `usual` is the convention to take if the file shows none.
        """
        if self._given != "auto":
            if self._given not in readings:
                return Refusal("invalid_field", f"a cell does not fit {self._flag} {self._given}")
            return readings[self._given]
        if self._possible is None:
            self._possible = set(readings)
        self._possible.intersection_update(readings)
        values = set(readings.values())
        if len(values) == 1:
            return values.pop()
        return Later(partial(self._settle, cell, readings, usual))

    def _settle(self, cell: str, readings: Mapping[str, Any], usual: str | None) -> Any:
        possible = self._possible or set()
        if len(values := {readings[name] for name in possible}) == 1:
            return values.pop()
        if usual is not None and usual in possible:
            return readings[usual]
        cause = "nothing else in the file shows which" if possible else "the file mixes both ways"
        flags = " or ".join(f"{self._flag} {name}" for name in readings)
        meanings = " or ".join(map(str, readings.values()))
        raise Unreadable(f"{cell!r} can be {meanings}, and {cause}: pass {flags}")
