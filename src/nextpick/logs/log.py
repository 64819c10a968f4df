"""What was read, and what became of every other row."""

from bisect import insort
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from nextpick.schemas.errors import Reason, Refusal
from nextpick.schemas.events import Event

EXAMPLES = 3


class Unreadable(Exception):
    """Refuses a whole file. The reader adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause, line)
        self.cause = cause
        self.line = line


class Example(NamedTuple):
    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.cause}"


@dataclass
class Log:
    """`events` are in time order, and in file order on equal times.

    Every other row is counted once: in `refused` if it is faulty, or in `left_out`.
    """

    events: list[Event] = field(default_factory=list)
    refused: Counter[Reason] = field(default_factory=Counter)
    examples: dict[Reason, list[Example]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    empty_files: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return len(self.events) + self.refused.total() + self.left_out.total()

    def extend(self, other: "Log") -> None:
        self.events += other.events
        self.refused += other.refused
        self.left_out += other.left_out
        self.empty_files += other.empty_files
        for reason, examples in other.examples.items():
            self.examples[reason] = (self.examples.get(reason, []) + examples)[:EXAMPLES]


@dataclass
class FileLog(Log):
    """The log of one file, while it is being read."""

    file: str = ""

    def refuse(self, line: int, refusal: Refusal) -> None:
        self.refused[refusal.reason] += 1
        examples = self.examples.setdefault(refusal.reason, [])
        insort(examples, Example(self.file, line, refusal.detail))
        del examples[EXAMPLES:]
