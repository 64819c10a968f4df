"""What was read, and what became of every other row."""

import re
from bisect import insort
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nextpick.schemas import limits
from nextpick.schemas.errors import Reason, Refusal
from nextpick.schemas.events import Event, Request

EXAMPLES = 3

_CAUSES = 64
_VALUES = re.compile(r"'[^']*'|\d+")


class Unreadable(Exception):
    """Refuses a whole file. The reader adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause, line)
        self.cause = cause
        self.line = line


class Chunk(NamedTuple):
    """Some rows of a file. `requests` and `about` are the other lines of `nextpick export`."""

    events: list[Event]
    requests: list[Request]
    about: list[dict[str, Any]]


class Example(NamedTuple):
    file: str
    line: int
    cause: str
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.line}: {self.cause}"


class Causes:
    """Counts refusals that differ only in their values, and keeps the first of each kind."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Example] = {}

    def add(self, example: Example) -> None:
        kind = _VALUES.sub("", example.cause)
        if kind in self._first or len(self._first) < _CAUSES:
            self._counts[kind] += 1
            self._first.setdefault(kind, example)

    def commonest(self) -> tuple[Example, int] | None:
        return next(((self._first[kind], n) for kind, n in self._counts.most_common(1)), None)


@dataclass
class Tally:
    """Every row is counted once. It is `refused` if it is faulty, and `left_out` on purpose.

    `notes` are about rows that were kept. `progress` is the share of the files' bytes read so far.
    """

    usable: int = 0
    repeats: int = 0
    refused: Counter[Reason] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    examples: dict[Reason, list[Example]] = field(default_factory=dict)
    causes: Causes = field(default_factory=Causes, compare=False, repr=False)
    notes: list[str] = field(default_factory=list)
    empty_files: list[str] = field(default_factory=list)
    progress: float = 0.0

    @property
    def rows(self) -> int:
        return self.usable + self.repeats + self.refused.total() + self.left_out.total()

    def leave_out(self, why: str, count: int) -> None:
        """Move rows that were counted as usable."""
        if count:
            self.usable -= count
            self.left_out[why] += count


@dataclass
class Log(Tally):
    """`events` are in time order, and in file order on equal times. The repeats are among them."""

    events: list[Event] = field(default_factory=list, repr=False)
    repeated: list[Event] = field(default_factory=list, repr=False)

    def selections(self) -> tuple[int, int]:
        """How many are predicted and scored, and how many are past a user's limit of domains."""
        repeated, scored, beyond = set(map(id, self.repeated)), 0, 0
        domains: dict[str, set[str]] = defaultdict(set)
        for event in self.events:
            if len(theirs := domains[event.user]) < limits.DOMAINS:
                theirs.add(event.domain)
            if event.is_selection and id(event) not in repeated:
                scored += event.domain in theirs
                beyond += event.domain not in theirs
        return scored, beyond


class FileLog:
    """Adds the rows of one file to a tally. `unit` is what its rows are numbered by."""

    def __init__(self, file: str, tally: Tally) -> None:
        self.file = file
        self.unit = "line"
        self.left_out = tally.left_out
        self.causes = Causes()
        self._tally = tally

    def refuse(self, line: int, refusal: Refusal) -> None:
        example = Example(self.file, line, refusal.detail, self.unit)
        self._tally.refused[refusal.reason] += 1
        self._tally.causes.add(example)
        self.causes.add(example)
        examples = self._tally.examples.setdefault(refusal.reason, [])
        insort(examples, example, key=lambda other: (other.file == self.file, other.line))
        del examples[EXAMPLES:]

    def note(self, text: str) -> None:
        """Said once, of the first file that it is true of."""
        if not any(note.endswith(text) for note in self._tally.notes):
            self._tally.notes.append(f"{self.file}: {text}")
