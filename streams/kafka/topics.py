"""The topics' names, and which partition holds a user."""

import re
from functools import lru_cache
from typing import NamedTuple

from aiokafka.partitioner import murmur2

from nextpick.schemas.errors import NextpickError

# A header on a record that was passed on: when Kafka first got it, in epoch milliseconds.
ARRIVAL = "nextpick-arrival"


class Topics(NamedTuple):
    """Iterates over the six that a worker needs."""

    usage: str
    calls: str
    commands: str
    predictions: str
    rejected: str
    state: str

    @classmethod
    def under(cls, prefix: str) -> "Topics":
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix):
            raise NextpickError("--topic-prefix can have only letters, digits and . _ -")
        return cls(*(f"{prefix}.{name}" for name in cls._fields))

    @property
    def inputs(self) -> tuple[str, str, str]:
        """In the order that records published in the same millisecond are taken."""
        return self.usage, self.calls, self.commands

    @property
    def imports(self) -> str:
        return self.state.removesuffix("state") + "imports"

    @property
    def receipts(self) -> str:
        return self.state.removesuffix("state") + "receipts"

    @property
    def optional(self) -> tuple[str, str]:
        """Only `nextpick import` needs these."""
        return self.imports, self.receipts


class Layout(NamedTuple):
    """The topics as they are on the cluster. A recreated topic has a new id."""

    topics: Topics
    partitions: int
    ids: dict[str, str]  # Empty where the cluster gives none.
    has_imports: bool = False  # Whether both optional topics can be used. Then they have ids too.

    @property
    def inputs(self) -> list[str]:
        """All that workers read."""
        return [*self.topics.inputs, *[self.topics.imports] * self.has_imports]


def partition_of(user: str, partitions: int) -> int:
    """Java's default partitioner."""
    return placement_of(user) % partitions


@lru_cache(maxsize=16_384)
def placement_of(user: str) -> int:
    hashed: int = murmur2(user.encode())
    return hashed & 0x7FFFFFFF
