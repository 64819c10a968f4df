"""Quix Streams with a River model for each user. Arguments: BROKERS PREFIX FOLDER.

Models stay in memory and go to RocksDB only on every hundredth event, which favours this peer:
a crash would lose the rest.
"""

import heapq
import pickle
import sys

from quixstreams import Application
from river import linear_model, optim

from benchmarks.peers.features import features

PART_BYTES = 900_000  # Its changelog takes no larger record.

cached = {}


def new_model():
    return linear_model.SoftmaxRegression(optimizer=optim.SGD(10**-1.5))


def learn_and_rank(value, state):
    events = value if isinstance(value, list) else [value]
    user = events[0]["user"]
    if user not in cached:
        stored = b"".join(state.get_bytes(f"part{n}") for n in range(state.get("parts", 0)))
        cached[user] = pickle.loads(stored) if stored else (new_model(), [], 0)
    model, recent, seen = cached[user]
    for event in events:
        model.learn_one(features(event, recent), event["item"])
        recent = [event["item"], *recent[:1]]
    cached[user] = model, recent, seen + len(events)
    if (seen + len(events)) // 100 > seen // 100:
        whole = pickle.dumps(cached[user])
        starts = range(0, len(whole), PART_BYTES)
        for number, start in enumerate(starts):
            state.set_bytes(f"part{number}", whole[start : start + PART_BYTES])
        state.set("parts", len(starts))
    chances = model.predict_proba_one(features(events[-1], recent))
    best = heapq.nlargest(7, chances, key=chances.get)
    return {"user": user, "items": [{"item": item, "probability": chances[item]} for item in best]}


if __name__ == "__main__":
    brokers, prefix, folder = sys.argv[1:]
    app = Application(
        brokers,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        state_dir=folder,
        loglevel="ERROR",
    )
    events = app.dataframe(app.topic(f"{prefix}.usage"))
    events.apply(learn_and_rank, stateful=True).to_topic(app.topic(f"{prefix}.predictions"))
    app.run()
