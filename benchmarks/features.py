"""Each feature through Python and through HTTP, for a new user and for one with a full journal."""

import time
from functools import partial
from itertools import count, cycle, islice
from statistics import median

import msgspec

import nextpick
from benchmarks.results import say
from benchmarks.service import fresh_topics
from benchmarks.workloads import by_user
from nextpick.schemas import limits
from tests.rig import TOKEN

SIZES = {"short": 50, "full": limits.JOURNAL_EVENTS, "most items": limits.JOURNAL_EVENTS}
TIMES = 15


def records(history, user, size):
    """The history again and again, a minute apart, ending a day ago."""
    start = time.time() - 86_400 - 60 * size
    for n, event in enumerate(islice(cycle(history), size)):
        record = msgspec.to_builtins(event.record()) | {"user": user, "timestamp": start + 60 * n}
        yield record | ({"item": f"item{n % limits.ITEMS}"} if user == "most items" else {})


def features(service, user, item):
    names, now = map("new{}".format, count()), time.time
    return {
        "learn": lambda: service.learn(user=user, item=item),
        "learn a new item": lambda: service.learn(user=user, item=next(names)),
        "learn a late event": lambda: service.learn(user=user, item=item, timestamp=now() - 90_000),
        "predict": lambda: service.predict(user),
        "predict, filled": lambda: service.predict(user, k=100, fill=True),
        "predict, explained": lambda: service.predict(user, explain=True),
        "pin": lambda: service.pin(user, item),
        "undo": lambda: service.undo(user),
        "remove": lambda: service.remove(user, item),
        "export": lambda: service.export(user),
    }


def milliseconds(work, times=TIMES):
    spans = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        spans.append(time.perf_counter() - start)
    return median(spans) * 1000


def time_all(title, service, history):
    say(f"{title}, median ms for users who are: {', '.join(SIZES)}")
    rows = {}
    for user, size in SIZES.items():
        service.learn(list(records(history, user, size)))
        while service.predict(user).events_seen < size:
            time.sleep(0.1)
        item = service.predict(user).items[0].item
        for name, work in features(service, user, item).items():
            rows.setdefault(name, []).append(milliseconds(work))
        rows.setdefault("forget", []).append(milliseconds(partial(service.forget, user), 1))
    for name, row in rows.items():
        say(f"  {name}: {', '.join(f'{each:.3g}' for each in row)}")


def run(broker, events, _):
    history = max(by_user(events), key=len)
    time_all("Recommender", nextpick.Recommender(), history)
    with fresh_topics(broker) as rig:
        port = rig.worker(api=True).ready().api_port
        with nextpick.Client(f"http://127.0.0.1:{port}", token=TOKEN) as client:
            time_all("Client", client, history)
