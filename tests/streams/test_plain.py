"""Random inputs, taken on the stored bytes, give what a `Profile` gives."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.plain.domain import PlainDomain
from nextpick.streams.state.layout import HEAD, decode_head, user_key
from tests.rig import T0, call, contents, stored_profile, usage
from tests.streams.bench import TOPICS, Bench
from tests.streams.plain_users import SETUPS, by_user, fail_over, never_plain

USERS = ["u0", "u1", "u2"]
NAMES = [f"app{n}" for n in range(44)] + ['a"b', "a\\b", "a\nb", "é\u2028😀", "\0", "b", "\r"]
ACTIONS = [*["predict"] * 12, *["hide", "pin"] * 3, "unhide", "unpin", "undo", "remove", "dismiss"]


def records(chance, count):
    """Runs of records, with topic and arrival. Nearly all are usual, and some not in each way."""
    runs, second, offsets, sent = [], 0, dict.fromkeys(USERS), []
    fast = dict.fromkeys(USERS, 0)
    while len(sent) < count:
        topic = chance.choices(TOPICS.inputs, [10, 3, 2])[0]
        run = []
        for _ in range(1 if topic == TOPICS.commands else chance.randint(1, 8)):
            user, second = chance.choice(USERS), second + chance.choice([0, *[7, 100, 3000] * 30])
            when = second - (chance.random() < 0.01) * chance.randrange(10**5)
            if chance.random() < 0.02:
                fast[user] = chance.choice([0, 0, 50, 5000, 50_000])
            when += fast[user]
            item = NAMES[int(len(NAMES) * chance.random() ** 2)]
            if chance.random() < 0.005:
                offsets[user] = chance.choice([60, -300])
            more = {
                "tz_offset_minutes": offsets[user],
                "id": str(chance.randrange(count * 20)),
                "wifi": chance.choice("xy"),
                "latitude": chance.choice([1.5, 1.6]),
                "longitude": 2.0,
                "context": {chance.choice("pq"): item[-1], "r": True},
            }
            more = {key: value for key, value in more.items() if chance.random() < 0.6}
            if topic == TOPICS.usage:
                run.append(usage(user, when, item, **more))
            elif topic == TOPICS.calls:
                direction = chance.choice(["outgoing", "outgoing", "incoming", "missed"])
                contact = item * (chance.random() > 0.02)
                run.append(call(user, when, contact, direction, duration=second % 50, **more))
            else:
                action = "predict" if user == "u0" else chance.choice(ACTIONS)
                asked = {"k": chance.choice([1, 3, 60]), "fill": True, "shown": False}
                more |= {key: value for key, value in asked.items() if chance.random() < 0.3}
                more |= {"duration": 20_000} if action == "dismiss" else {}
                domain = chance.choice(["app", "app", "call"])
                run.append(usage(user, when, item, command=action, domain=domain, **more))
            sent.append((topic, run[-1]))
        if topic != TOPICS.commands and chance.random() < 0.3:  # As an array for each user.
            run = [own for user in USERS if (own := [e for e in run if e["user"] == user])]
        runs.append((topic, run, T0 + second + 0.5))
        if chance.random() < 0.1:
            topic, again = chance.choice(sent[-chance.choice([3, 100]) :])
            second += chance.choice([1, 100])
            runs.append((topic, [again], T0 + second + 0.5))
    return runs


@pytest.mark.parametrize("setup", SETUPS)
@settings(max_examples=4, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([0.05, 0.3, 1.0]))
def test_lists_scores_and_state_are_those_of_a_profile(setup, seed, capacity, checkpoints):
    chance, usual, learn = random.Random(seed), [], PlainDomain.take
    plain = Bench(capacity, config=ModelConfig(**SETUPS[setup]))
    opened = Bench(config=never_plain(**SETUPS[setup]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlainDomain, "take", lambda *given: usual.append(1) or learn(*given))
        for topic, run, arrival in records(chance, 1500):
            for bench in (plain, opened):
                bench.take_all(topic, run, arrival=arrival)
            if chance.random() < checkpoints:
                plain.checkpoint()
            if chance.random() < 0.02:
                fail_over(plain)
    assert len(usual) > 100
    assert by_user(plain) == by_user(opened)
    ours, theirs = (bench.metrics.scoreboard for bench in (plain, opened))
    assert sorted(ours.tallies()) == sorted(theirs.tallies())
    for one, other in zip(sorted(ours.calibration()), sorted(theirs.calibration()), strict=True):
        assert one[:2] == other[:2] and one[2] == pytest.approx(other[2])
    assert plain.metrics.rebuilds == opened.metrics.rebuilds
    for bench in (plain, opened):
        bench.checkpoint()
    for user in USERS:
        expected = contents(stored_profile(opened.table, user, opened.config))
        for table in (plain.table, plain.changelog):
            assert contents(stored_profile(table, user, plain.config)) == expected
        heads = [decode_head(bench.table[HEAD + user_key(user)]) for bench in (plain, opened)]
        assert heads[0].scores == heads[1].scores
    counted = [{k: v for k, v in b.table.items() if k[:1] not in b"hsj"} for b in (plain, opened)]
    assert counted[0] == counted[1]
