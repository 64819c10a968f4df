"""Conventions that one cell may not show but the rest of its file can, such as the date order."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from nextpick.schemas.errors import Refusal


class Ambiguous(Refusal):
    """Stands for a cell that its file does not settle. It stops the command."""

    def __init__(self, detail: str) -> None:
        super().__init__("invalid_field", detail)


# Stands for a cell that will be read again, when more of its file has been seen.
LATER = Ambiguous("waits for the rest of the file")


class Doubts:
    """What the cells read so far have left open."""

    def __init__(self) -> None:
        self.at_end = False
        self.open: set[Callable[[], bool]] = set()

    def wait(self, until: Callable[[], bool]) -> bool:
        """Ask for the current rows to be read again later. False if no more of the file is left."""
        if not self.at_end:
            self.open.add(until)
        return not self.at_end

    def settle(self) -> bool:
        """Whether nothing is open any more."""
        self.open = {until for until in self.open if not until()}
        return not self.open


class Choice:
    """One convention of one file. `given` is the value of `flag`: auto, or one of `options`."""

    def __init__(self, flag: str, given: str, options: Collection[str], doubts: Doubts) -> None:
        self._flag = flag
        self._given = given
        self._possible = set(options)
        self._doubts = doubts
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
        if not self._possible:
            return Ambiguous(
                f"{cell!r} is in a file that mixes spellings: choose with {self._flag}"
            )
        if len(values := {readings[option] for option in self._possible}) == 1:
            self._relied_on = True
            return values.pop()
        if self._doubts.wait(self._is_settled):
            return LATER
        if usual is not None and usual in self._possible:
            return readings[usual]
        meanings = " or ".join(
            f"{readings[option]} ({self._flag} {option})" for option in sorted(self._possible)
        )
        return Ambiguous(f"{cell!r} can be {meanings}, and nothing in the file shows which")

    def _is_settled(self) -> bool:
        return len(self._possible) <= 1
