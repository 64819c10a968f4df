"""What a worker does, inside your own process and with no broker."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from operator import attrgetter
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self, Unpack

import msgspec

from nextpick.logs.log import Tally
from nextpick.logs.reader import stream_logs
from nextpick.logs.settings import Reading
from nextpick.models.config import ModelConfig
from nextpick.models.evaluation.replay import REPEAT, play, timelines
from nextpick.models.popularity import MemoryRecords, Popularity
from nextpick.models.settings import History, Serving, Sharing, Tuning
from nextpick.models.user import export, snapshot
from nextpick.models.user.profile import Profile
from nextpick.options import (
    File,
    Logs,
    ReadingOptions,
    RecommenderOptions,
    as_inputs,
    refuse_rest,
    take,
    warn_of_refusals,
)
from nextpick.schemas import limits, wire
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.schemas.events import Event, Request
from nextpick.schemas.normaliser import Normaliser, user_id
from nextpick.schemas.records import Call, Command, Prediction, Usage
from nextpick.schemas.settings import Locale
from nextpick.schemas.transfer import Earlier, Removed
from nextpick.service import Id, Record, Service, encode

_MAGIC = b"nextpick users\n"

_decode_usage, _decode_call = wire.Decoder(Usage), wire.Decoder(Call)
_decode_command = wire.Decoder(Command)


class _Saved(msgspec.Struct):
    users: dict[str, bytes]
    forgotten: dict[bytes, float]


class Recommender(Service):
    """Holds all its users in memory. The options are the worker's flags. Threads may share it."""

    def __init__(self, **options: Unpack[RecommenderOptions]) -> None:
        given = dict(options)
        self._normaliser = Normaliser(take(Locale, given))
        self._config = ModelConfig(
            take(Serving, given),
            take(Tuning, given),
            zone=self._normaliser.zone,
            history=take(History, given),
            sharing=take(Sharing, given),
        )
        refuse_rest(given)
        self._profiles: dict[str, Profile] = {}
        self._forgotten: dict[bytes, float] = {}  # When users were, by the hash of their id.
        self._popularity = Popularity(MemoryRecords(), self._config.popular_min_users)
        self._lock = threading.RLock()

    @property
    def users(self) -> list[str]:
        with self._lock:
            return sorted(self._profiles)

    def learn_logs(self, logs: Logs, **options: Unpack[ReadingOptions]) -> Tally:
        """Learn paths or tables, with the commands that an export has. Warns of refused rows.

        Returns how many rows were used, repeated, refused or left out.
        """
        given, tally = dict(options), Tally()
        reading = take(Reading, given)
        refuse_rest(given)
        chunks = list(stream_logs(as_inputs(logs), self._normaliser, reading, tally))
        unlearned = self.replay(
            (event for chunk in chunks for event in chunk.events),
            (request for chunk in chunks for request in chunk.requests),
            (line for chunk in chunks for line in chunk.about),
        )
        tally.repeats = unlearned.pop(REPEAT, 0)
        tally.usable -= tally.repeats
        for why, count in unlearned.items():
            tally.leave_out(why, count)
        warn_of_refusals(tally)
        return tally

    def replay(
        self,
        events: Iterable[Event],
        requests: Iterable[Request] = (),
        about: Iterable[Record] = (),
    ) -> Counter[str]:
        """Learn what the log readers give. Counts the repeats, and the refusals by reason."""
        unlearned: Counter[str] = Counter()

        @contextmanager
        def counting(user: str) -> Iterator[Profile]:
            try:
                with self._changing(user) as profile:
                    yield profile
            except Refusal as refusal:
                unlearned[refusal.reason] += 1

        for line in about:
            try:
                described = msgspec.convert(line, Removed | Earlier)
            except msgspec.ValidationError:
                unlearned["invalid_field"] += 1
                continue
            with counting(user_id(described.user)) as profile:
                export.take_back(profile, described)
        for timeline in timelines(sorted(events, key=attrgetter("time"))):
            with self._changing(timeline[0].user) as profile:
                unlearned += play(profile, timeline)
        for request in requests:
            if request.action == "forget":  # In a log it took place at its own time.
                request.arrival = request.time
            if request.action != "predict":
                with counting(request.user) as profile:
                    profile.obey(request)
        return unlearned

    def send(self, command: Record) -> Prediction:
        with self._lock:
            now = self._now()
            given = _decode_command(encode({"timestamp": now, **command}))
            return self.answer(self._normaliser.request(given, now))

    def answer(self, request: Request, origin: str = "python") -> Prediction:
        """As `send`, for a command that has been checked."""
        erased = None
        with self._lock:
            if request.action != "predict":
                with self._changing(request.user) as profile:
                    erased = profile.obey(request)
            reply = self._profile(request.user).reply(request, origin, self._popularity)
        reply.erased = erased
        return reply

    def export(self, user: Id) -> list[dict[str, Any]]:
        with self._lock:
            lines: list[dict[str, Any]] = msgspec.to_builtins(
                list(export.lines(self._profile(user_id(user))))
            )
        return lines

    def save(self, path: File) -> None:
        """Write all users to a file that only its owner can read. A failure keeps the old file."""
        with self._lock:
            users = {name: snapshot.dump(profile) for name, profile in self._profiles.items()}
            content = msgspec.msgpack.encode(_Saved(users, self._forgotten))
        with NamedTemporaryFile(dir=Path(path).parent, delete=False) as file:
            try:
                file.writelines((_MAGIC, _hash(content), content))
                file.flush()
                os.fsync(file.fileno())
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)

    @classmethod
    def load(cls, path: File, **options: Unpack[RecommenderOptions]) -> Self:
        """Continue from `save`. The file holds no options: other models learn the saved events."""
        loaded = cls(**options)
        with Path(path).open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise NextpickError(f"{path} was not written by Recommender.save")
            checksum, content = file.read(len(_hash(b""))), file.read()
        if checksum != _hash(content):
            raise NextpickError(f"{path} is damaged: copy it again")
        saved = msgspec.msgpack.decode(content, type=_Saved)
        loaded._forgotten = saved.forgotten
        for name, whole in saved.users.items():
            profile = loaded._profiles[name] = snapshot.load(name, loaded._config, whole)
            loaded._popularity.count(_hash(name.encode()), profile.taken_up())
        return loaded

    def _learn(self, events: list[dict[str, Any]]) -> None:
        """All are checked before any is learned."""
        with self._lock:
            now = self._now()
            checked = [self._normaliser.event(_decode(event), now) for event in events]
            unlearned = self.replay(checked)
        if unlearned["over_limit"]:
            raise Refusal("over_limit", f"`domain`: a user can have at most {limits.DOMAINS}")

    def _profile(self, user: str) -> Profile:
        return self._profiles.get(user) or Profile(
            user, self._config, forgotten=self._forgotten.get(_hash(user.encode()), 0.0)
        )

    @contextmanager
    def _changing(self, user: str) -> Iterator[Profile]:
        with self._lock:
            profile = self._profiles[user] = self._profile(user)
            try:
                yield profile
            finally:
                for domain in profile.domains.values():
                    domain.pause()
                profile.settle()
                if profile.is_uncounted:
                    self._popularity.count(_hash(user.encode()), profile.taken_up())
                if not profile.domains:
                    del self._profiles[user]
                    if profile.forgotten:
                        self._forgotten[_hash(user.encode())] = profile.forgotten


def _decode(event: Mapping[str, Any]) -> Usage | Call:
    is_call = "contact" in event or "direction" in event
    record: Usage | Call = (_decode_call if is_call else _decode_usage)(encode(event))
    return record


def _hash(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()
