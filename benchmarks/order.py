"""What the order of arrival costs: CPU for late events and for imports, and accuracy."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean

import msgspec
from kafka.admin import ConfigResource
from msgspec.structs import replace

from benchmarks.commands import command, write_log
from benchmarks.results import Cost, alternate, compare, say
from benchmarks.service import cpu_seconds, encoded, fresh_topics, output_count, produce, throughput
from benchmarks.workloads import by_user, multiplied
from nextpick.models.measures import reciprocal_rank
from tests.rig import names, until

PAST, NEXT = 1200, 200


def lateness(broker, events, rounds):
    say("5% of the events late, by up to a tenth of the log")
    load, chance = multiplied(events, 3), random.Random(0)
    delays = [(chance.random() < 0.05) * chance.randrange(len(load) // 10) for _ in load]
    late = [load[at] for at in sorted(range(len(load)), key=lambda at: at + delays[at])]
    measure = partial(throughput, broker, "nextpick")
    costs = alternate(
        rounds, ordered=partial(measure, encoded(load)), late=partial(measure, encoded(late))
    )
    compare(costs, "ordered", "late")


def importing(broker, events, rounds):
    say("import, beside the same events as single live records; CPU is the worker's")
    load = multiplied(events, 3)

    def imported():
        with fresh_topics(broker) as rig:
            log, worker = write_log(rig.folder / "log.csv", load), rig.worker().ready()
            with ThreadPoolExecutor() as pool, output_count(rig, "imports") as parcels:
                running = pool.submit(command, len(load), "import", log, *rig.flags)
                now = before = cpu_seconds(worker.process)
                while not (parcels() or running.done()):  # It sorts the log first, for seconds.
                    time.sleep(0.1)
                    before, now = now, cpu_seconds(worker.process)
            client = running.result()
            rig.settle()
            say(f"  the command itself: {client.cpu:.1f} µs CPU")
            return Cost((cpu_seconds(worker.process) - before) * 1e6 / len(load), client.wall)

    live = partial(throughput, broker, "nextpick", encoded(load))
    compare(alternate(rounds, imported=imported, live=live), "imported", "live")


def accuracy(broker, events, _):
    """Each user's past arrives in several ways. Then each next event is asked for, and sent."""
    say(f"MRR on the {NEXT} events after each user's first {PAST:,}")
    chance = random.Random(0)
    histories = [each[: PAST + NEXT] for each in by_user(events) if len(each) >= PAST + NEXT]
    ways = {
        "in order": lambda past: past,
        "live, then history": lambda past: past[-400:] + past[:-400],
        "shuffled, no keys": lambda past: chance.sample(past, len(past)),
        "one event a week late": lambda past: [
            *past,
            replace(past[5], time=past[-1].time - 604_801),
        ],
        "one from a fast clock": lambda past: [*past, replace(past[5], time=past[-1].time + 1)],
    }
    with fresh_topics(broker) as rig:
        with rig.admin() as admin:  # The fast clock needs arrivals at the log's own times.
            own = {"message.timestamp.type": "CreateTime"}
            admin.alter_configs([ConfigResource("topic", name, own) for name in rig.topics.inputs])
        worker, sent, asked = rig.worker().ready(), 0, {}
        for way, arrange in ways.items():
            for number, history in enumerate(histories):
                past = [replace(e, user=f"{way} {number}") for e in arrange(history[:PAST])]
                sent += len(past)
                if "fast" in way:
                    fast = past.pop()
                    produce(rig, encoded(past))
                    record = msgspec.to_builtins(replace(fast, time=fast.time + 82_800).record())
                    rig.send("usage", record, timestamp_ms=round(fast.time * 1000))
                elif "no keys" in way:
                    rig.send("usage", *(msgspec.to_builtins(e.record()) for e in past), key=None)
                else:
                    produce(rig, encoded(past))
        until(lambda: worker.metric("events_total") == sent, 600, "every event to be learned")
        for step in range(PAST, PAST + NEXT):
            coming = [
                msgspec.to_builtins(replace(history[step], user=f"{way} {number}").record())
                for way in ways
                for number, history in enumerate(histories)
            ]
            ids = rig.send("commands", *(e | {"command": "predict", "k": 100} for e in coming))
            asked |= zip(ids, coming, strict=True)
            rig.send("usage", *coming)
        rig.settle()
        scores = defaultdict(list)
        for reply in rig.read("predictions", trigger="request"):
            event, listed = asked[reply["id"]], names(reply)
            position = listed.index(event["item"]) + 1 if event["item"] in listed else 0
            scores[event["user"].rpartition(" ")[0]].append(reciprocal_rank(position))
    for way in ways:
        say(f"  {way}: {fmean(scores[way]):.4f}, {len(histories)} users, no event lost")
