"""Conventions that one cell may not show but the rest of its file can, such as the date order."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from nextpick.logs.log import Unreadable
from nextpick.schemas.errors import Refusal


@dataclass(slots=True)
class Later:
    """A cell whose value is known once the whole file has been seen."""

    settle: Callable[[], Any]


class Choice:
    """One convention of one file. `given` is the value of `flag`: auto, or one of `options`."""

    def __init__(self, flag: str, given: str, options: Collection[str]) -> None:
        self._flag = flag
        self._given = given
        self._possible = set(options)
        self._relied_on = False

    def shown(self, options: Collection[str]) -> bool:
        """Note that some cells fit only these options. Returns whether they can be read so."""
        if self._given != "auto":
            return self._given in options
        self._possible.intersection_update(options)
        return bool(self._possible) or not self._relied_on

    def read(self, cell: str, readings: Mapping[str, Any], usual: str | None = None) -> Any:
        """The cell's value, from its value under each option that it fits.

        `usual` is the option to take if the file shows none.
        """
        fits = self.shown(readings)
        if self._given != "auto":
            if not fits:
                return Refusal("invalid_field", f"{cell!r} does not fit {self._flag} {self._given}")
            return readings[self._given]
        if fits and len(values := set(readings.values())) == 1:
            return values.pop()
        if len(self._possible) == 1:
            self._relied_on = True
            return readings[min(self._possible)]
        return Later(partial(self._settle, cell, readings, usual))

    def _settle(self, cell: str, readings: Mapping[str, Any], usual: str | None) -> Any:
        if not self._possible:
            raise Unreadable(
                f"{cell!r} is in a file that mixes spellings: choose with {self._flag}"
            )
        if len(values := {readings[option] for option in self._possible}) == 1:
            return values.pop()
        if usual is not None and usual in self._possible:
            return readings[usual]
        meanings = " or ".join(
            f"{readings[option]} ({self._flag} {option})" for option in sorted(self._possible)
        )
        raise Unreadable(f"{cell!r} can be {meanings}, and nothing in the file shows which")
