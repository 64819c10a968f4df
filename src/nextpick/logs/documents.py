"""JSON documents of any size, read a value at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nextpick.logs.batches import Objects
from nextpick.logs.log import Unreadable
from nextpick.logs.spool import Spool
from nextpick.logs.text import LONGEST_ROW, TOO_LONG, Block
from nextpick.schemas import limits

_SPACE = re.compile(r"[\s,]*+")
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*+")

_decode = json.JSONDecoder().raw_decode


def objects(blocks: Iterator[Block]) -> Objects:
    """The objects of arrays of any length."""
    window, depth = _Window(blocks), 0
    while True:
        gap = window.skip(_BETWEEN_OBJECTS)
        depth += gap.count("[") - gap.count("]")
        if depth > limits.NESTING:
            raise Unreadable(f"JSON can nest at most {limits.NESTING} deep", window.line)
        if window.at_end:
            if depth:
                cause = "the JSON brackets do not match: is the file cut short?"
                raise Unreadable(cause, window.line)
            return
        yield window.line, window.event()


def activitywatch(blocks: Iterator[Block]) -> Objects:
    """The events of `{"buckets": {NAME: {"type": ..., "events": [...]}}}`, each with that type."""
    window = _Window(blocks)
    while True:
        for key in window.members():
            if key == "buckets":
                for _ in window.members():
                    yield from _bucket(window)
            else:
                window.value()
        window.skip(_SPACE)
        if window.at_end:
            return


def _bucket(window: "_Window") -> Objects:
    kind, events = None, Spool[tuple[int, dict[str, Any]]]()  # The type may follow the events.
    for key in window.members():
        if key == "events":
            window.expect("[")
            while not window.take("]"):
                events.add((window.line, window.event()))
        else:
            value = window.value()
            kind = value if key == "type" else kind
    for line, event in events.drain():
        yield line, {"data": None} | event | {"bucket_type": str(kind or "unknown")}


class _Window:
    """Enough of the text to hold the longest value."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        self.line = 1
        self._blocks = blocks
        self._text, self._at = "", 0

    @property
    def at_end(self) -> bool:
        return self._at == len(self._text)

    def skip(self, pattern: re.Pattern[str]) -> str:
        while len(self._text) - self._at < 2 * LONGEST_ROW and (block := next(self._blocks, None)):
            self._text, self._at = self._text[self._at :] + block.text, 0
        gap = found[0] if (found := pattern.match(self._text, self._at)) else ""
        if len(gap) > LONGEST_ROW:
            raise Unreadable(TOO_LONG, self.line)
        self._move(self._at + len(gap))
        return gap

    def take(self, mark: str) -> bool:
        self.skip(_SPACE)
        found = self._text.startswith(mark, self._at)
        self._at += found
        return found

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise Unreadable(f"the JSON is malformed or cut short: Expecting '{mark}'", self.line)

    def members(self) -> Iterator[Any]:
        """The keys of an object. The caller reads the value of each."""
        self.expect("{")
        while not self.take("}"):
            key = self.value()
            self.expect(":")
            self.skip(_SPACE)
            yield key

    def event(self) -> dict[str, Any]:
        line, row = self.line, self.value()
        if not isinstance(row, dict):
            raise Unreadable("each event must be a JSON object", line)
        return row

    def value(self) -> Any:
        try:
            value, end = _decode(self._text, self._at)
        except json.JSONDecodeError as error:
            reached = len(self._text) if error.msg.startswith("Unterminated") else error.pos
            if reached - self._at > LONGEST_ROW:
                raise Unreadable(TOO_LONG, self.line) from None
            self._move(error.pos)
            cause = f"the JSON is malformed or cut short: {error.msg}"
            raise Unreadable(cause, self.line) from None
        except (RecursionError, ValueError):
            cause = "a JSON value nests too deep or has too many digits"
            raise Unreadable(cause, self.line) from None
        self._move(end)
        return value

    def _move(self, to: int) -> None:
        self._at, self.line = to, self.line + self._text.count("\n", self._at, to)
