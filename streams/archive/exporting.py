"""Stored users as the lines of a log, and as their scores in a trial."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from nextpick.models.config import ModelConfig
from nextpick.models.registry import BASELINE
from nextpick.models.settings import History, Serving
from nextpick.models.user import export
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.transfer import Line
from nextpick.streams.archive.copies import Copies
from nextpick.streams.archive.names import Names, spellings
from nextpick.streams.kafka.topics import partition_of
from nextpick.streams.monitoring.trials import Scores
from nextpick.streams.state.layout import HEAD, decode_head, owner, user_key
from nextpick.streams.state.user import User

# It cuts no journal short, and needs none of the workers' models or priors.
_CONFIG = ModelConfig(Serving((BASELINE,)), history=History(limits.LONGEST_JOURNAL))


@dataclass
class Exported:
    users: int = 0
    unnamed: int = 0
    damaged: int = 0


def one_user(copies: Copies, name: str) -> list[Line]:
    """Raises `Refusal` if the user's state is damaged."""
    names = {user_key(spelled): spelled for spelled in spellings(name)}
    homes = {partition_of(spelled, copies.placed_by) for spelled in names.values()}
    return [
        line
        for copy in copies.read(homes, lambda key: owner(key) in names)
        for key, records in copy.users()
        if partition_of(names[key], copies.placed_by) == copy.number
        for line in _lines(names[key], key, records)
    ]


def all_users(copies: Copies, names: Names, counts: Exported) -> Iterator[list[Line]]:
    """A list for each user. Of an erased one only a hash is left, which no line could hold."""
    for copy in copies.read():
        for key, records in copy.users():
            try:
                head = decode_head(records.get(HEAD + key, b""))
                if name := head.user or names(key):
                    yield _lines(name, key, records)
                    counts.users += 1
                else:
                    counts.unnamed += head.holds_data
            except Refusal:
                counts.damaged += 1


def all_scores(copies: Copies) -> Iterator[dict[str, Scores]]:
    for copy in copies.read(keep=lambda key: key.startswith(HEAD)):
        for key, records in copy.users():
            with suppress(Refusal):
                yield decode_head(records[HEAD + key]).scores or {}


def _lines(name: str, key: bytes, records: dict[bytes, bytes]) -> list[Line]:
    user = User(name, key, False, _CONFIG, records.get, records.get(HEAD + key, b""))
    return list(export.lines(user.profile))
