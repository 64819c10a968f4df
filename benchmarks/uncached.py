"""What each kind of record costs a worker when its user is in no cache."""

import signal
import time

import msgspec

from benchmarks.population import in_turn, seed_changelog, template_of, templates
from benchmarks.results import say
from benchmarks.service import cpu_seconds, encoded, fresh_topics, produce

USERS = 20_000  # For each kind.


def records(user, coming):
    """By kind, for a user who has had the first of these events."""
    had, *events = (msgspec.to_builtins(e.record()) | {"user": user} for e in coming[:11])
    event, asked = events[0], events[0] | {"command": "predict"}
    return {
        "event": event,
        "event from a fast clock": event | {"timestamp": time.time() + 3600},
        "array of 3": events[:3],
        "array of 10": events,
        "predict": asked,
        "repeat": had,
        "late event": event | {"timestamp": event["timestamp"] - 86_400},
        "new offset from UTC": event | {"tz_offset_minutes": 15},
        "hide": event | {"command": "hide"},
        "predict, 10 candidates": asked | {"candidates": [each["item"] for each in events]},
        "predict, explained": asked | {"explain": True},
    }


def run(broker, events, _):
    """Each user first has an event that is not timed. The worker waits while a kind is sent."""
    made = templates(events)
    users = {f"user{n}": template_of(made, n).coming for n in range(USERS)}
    say(f"µs CPU for one record from each of {USERS:,} established users who are in no cache")
    for kind, example in records("", made[0].coming).items():
        sent = [(u, msgspec.json.encode(records(u, coming)[kind])) for u, coming in users.items()]
        with fresh_topics(broker) as rig:
            seed_changelog(rig, made, USERS)
            produce(rig, encoded(in_turn(made, USERS, 1)))
            process = rig.worker("--session-seconds=60", "--cache-users=1").ready().process
            rig.settle()
            process.send_signal(signal.SIGSTOP)
            produce(rig, sent, topic="commands" if "command" in example else "usage")
            before = cpu_seconds(process)
            process.send_signal(signal.SIGCONT)
            rig.settle()
            say(f"  {kind}: {(cpu_seconds(process) - before) * 1e6 / USERS:.0f}")
            assert rig.read("rejected") == []
