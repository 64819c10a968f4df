"""What Kafka holds after a run, against what the inputs must add up to."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

import msgspec

from nextpick.models.config import ModelConfig
from nextpick.models.user.profile import Profile
from nextpick.schemas.errors import Refusal
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Command
from nextpick.schemas.settings import Locale
from tests.chaos.load import way_of
from tests.rig import contents, stored_profile


class Verdict(NamedTuple):
    events: int
    repeated_share: float  # Of the predictions.
    lost: int  # Events that are missing from a journal, or from the models' count.
    learned_twice: int
    unerased: int  # Events that are held although a `forget` or `remove` covers them.
    wrong_models: int  # Users whose models differ by even one byte.
    unanswered: int
    rejected: int  # For any reason but `forgotten`.
    conflicting: int  # Repeated predictions that differ from the first.
    bad_replies: int  # Over HTTP.

    @property
    def is_clean(self):
        return self.events > 0 and not any(self[2:])


def judge(rig, load, bad_replies):
    config, table, faults = ModelConfig(), rig.table(), Counter()
    for user, inputs in by_user(rig, load).items():
        try:
            stored = stored_profile(table, user, config)
            faults += count_events(stored, inputs)
            faults["wrong_models"] += not same_models(stored, undisturbed(user, config, inputs))
        except Refusal:  # Its records in the changelog do not fit together.
            faults["wrong_models"] += 1
    first, total = {}, 0
    for record in rig.records("predictions"):
        found, content = json.loads(record.value), hash(record.value)
        differs = first.setdefault((found["id"], found["domain"]), content) != content
        faults["conflicting"] += differs and way_of(found["user"]) == "straight"
        total += 1
    rejections = rig.read("rejected")
    answered = {origin for origin, _ in first} | {rejection["id"] for rejection in rejections}
    faults["unanswered"] = len(load.due - answered)
    faults["rejected"] = sum(rejection["reason"] != "forgotten" for rejection in rejections)
    faults["bad_replies"] = bad_replies
    counts = (faults[name] for name in Verdict._fields[2:])
    return Verdict(load.events, round(1 - len(first) / total, 4), *counts)


def by_user(rig, load):
    """Lists of events, and commands. Those are read back from Kafka, which gave them their time."""
    normaliser, commands, users = Normaliser(Locale()), defaultdict(list), defaultdict(list)
    for record in rig.records("commands"):
        if not record.headers:  # It was not forwarded.
            command = msgspec.json.decode(record.value, type=Command)
            commands[command.id].append(normaliser.request(command, record.timestamp / 1000))
    for given in load.inputs:
        if isinstance(given, list):
            users[given[0].user].append(given)
        for request in commands[given] if isinstance(given, str) else ():
            users[request.user].append(request)
    return users


def count_events(stored, inputs):
    """With plain sets, so that a fault in the journal cannot hide itself."""
    events = [event for given in inputs if isinstance(given, list) for event in given]
    sent = {(event.domain, event.item, event.direction, event.time) for event in events}
    forgotten, removed = 0, Counter()
    for request in (given for given in inputs if not isinstance(given, list)):
        if request.action == "forget":
            forgotten = max(forgotten, request.arrival)
        elif request.action == "remove":
            key = request.domain, request.item
            removed[key] = max(removed[key], request.time)
    due = {event for event in sent if event[-1] > max(forgotten, removed[event[:2]])}
    held = Counter(
        (name, entry.item, entry.direction, entry.time)
        for name, domain in stored.domains.items()
        for entry in domain.entries()
    )
    miscounted = sum(domain.events_seen for domain in stored.domains.values()) - held.total()
    return Counter(
        lost=len(due - held.keys()) + max(0, -miscounted),
        learned_twice=held.total() - len(sent & held.keys()) + max(0, miscounted),
        unerased=len(held.keys() & (sent - due)),
    )


def undisturbed(user, config, inputs):
    """The same inputs, in the order sent, without Kafka."""
    profile = Profile(user, config)
    for given in inputs:
        if isinstance(given, list):
            for event in sorted(given, key=lambda event: event.time):
                with suppress(Refusal):
                    profile.add(event)
            for domain in profile.domains.values() if len(given) > 1 else ():
                domain.pause()
        elif given.action != "predict":
            with suppress(Refusal):
                profile.obey(given)
        profile.settle()
    return profile


def same_models(stored, expected):
    """As they are where the order of the inputs is known, and otherwise once they have settled."""
    if way_of(stored.user) != "straight":
        for profile in (stored, expected):
            for domain in profile.domains.values():
                domain.is_due = domain.unsettled > 0
            profile.settle()
    return contents(stored) == contents(expected)
