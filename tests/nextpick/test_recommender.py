"""The in-process recommender, and what it offers new users. All users are synthetic."""

import json
import random
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from nextpick import NextpickError, Recommender, Refusal
from nextpick.cli import cli

START = 1_704_067_200
LATER = START + 86_400


def uses(user, items, **fields):
    return [
        {"user": user, "timestamp": START + 600 * n, "item": item, **fields}
        for n, item in enumerate(items)
    ]


def names(prediction):
    return "".join(entry.item for entry in prediction.items)


def crowd(items="abcd", users=5, fields=None, **options):
    recommender = Recommender(**options)
    for user in range(users):
        recommender.learn(uses(f"u{user}", [*items, f"only u{user}"], **fields or {}))
    return recommender


def filled(recommender, user="new", **fields):
    return names(recommender.predict(user, fill=True, timestamp=LATER, **fields))


def test_each_command_takes_effect_in_the_order_of_the_calls():
    r = Recommender(model="mfu")
    r.learn([{"item": item} for item in "aaabbc"], user="u")
    assert names(r.hide("u", "a")) == "bc"
    assert names(r.unhide("u", "a")) == "abc"
    assert names(r.pin("u", "c")) == "cab"
    assert names(r.unpin("u", "c")) == "abc"
    assert names(r.undo("u")) == "ab"
    assert names(r.add("u", "n")) == "abn"
    r.dismiss("u", "b", 60)
    assert names(r.predict("u")) == "an"
    assert r.remove("u", "a").erased.events == 3
    assert r.forget("u").events == 2
    r.learn(user="u", item="z")
    assert names(r.predict("u")) == "z"


def test_it_answers_as_the_predict_command_does(tmp_path):
    events, log = uses("u", random.Random(0).choices("abcde", k=60)), tmp_path / "log.jsonl"
    log.write_text("\n".join(map(json.dumps, events)))
    flags = ["predict", str(log), "--user", "u", "--at", str(LATER), "--json"]
    printed = json.loads(CliRunner().invoke(cli, flags).stdout)["items"]
    recommender = Recommender()
    for event in events:
        recommender.learn(event)
    listed = recommender.predict("u", timestamp=datetime.fromtimestamp(LATER, UTC)).items
    assert [(e.item, e.probability) for e in listed] == [
        (e["item"], e["probability"]) for e in printed
    ]


def test_values_of_numpy_and_pandas_are_taken():
    recommender = Recommender(model="mru")
    recommender.learn(
        user=np.int64(7), item=np.str_("a"), timestamp=pd.Timestamp(START, unit="s", tz=UTC)
    )
    assert names(recommender.predict(7, k=np.int32(2), candidates=np.array(["z", "a"]))) == "az"


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"latitude": 91}, "latitude"),
        ({"timestamp": datetime(2024, 1, 1)}, "zone"),
        ({"item": object()}, "JSON"),
    ],
)
def test_one_bad_event_is_named_and_nothing_is_learned(bad, field):
    recommender = Recommender(model="mru")
    with pytest.raises(Refusal, match=field):
        recommender.learn([*uses("u", "ab"), {"user": "u", "item": "c"} | bad])
    assert recommender.users == []


def test_a_misspelled_keyword_is_not_ignored():
    with pytest.raises(TypeError, match="candidate"):
        Recommender(model="mru").predict("u", candidate=["a"])


def test_the_rows_of_a_table_of_usage_and_calls_can_be_learned():
    rows = [
        *uses("u", "a"),
        {"user": "u", "timestamp": START, "contact": "c", "direction": "missed"},
    ]
    recommender = Recommender(model="mru")
    recommender.learn(pd.DataFrame(rows).to_dict("records"))
    assert [names(recommender.predict("u", domain=d)) for d in ("app", "call")] == ["a", "c"]


def test_a_saved_recommender_goes_on_as_it_was(tmp_path):
    recommender, path = crowd(users=6), tmp_path / "users"
    recommender.pin("u1", "d")
    recommender.forget("u0")
    recommender.save(path)
    loaded = Recommender.load(path)
    loaded.learn(uses("u0", "ab"))
    assert loaded.users == recommender.users
    for user in ("u1", "new"):
        before, after = (r.predict(user, fill=True, timestamp=LATER) for r in (recommender, loaded))
        assert before == after
    assert b"u0" not in path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert names(Recommender.load(path, model="mru").predict("u2")) == "only u2dcba"


def test_a_damaged_file_is_refused(tmp_path):
    crowd(model="mru").save(path := tmp_path / "users")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(NextpickError, match="damaged"):
        Recommender.load(path)
    with pytest.raises(NextpickError, match="not written by"):
        Recommender.load(__file__)


def test_an_export_makes_the_same_user_again(tmp_path):
    first, log = Recommender(model="mfu"), tmp_path / "export.jsonl"
    first.forget("u")
    first.learn([{"item": item} for item in "aabcd"], user="u")
    first.hide("u", "b")
    first.remove("u", "c")
    damaged = {"about": "removed", "user": "u", "items": 1}
    log.write_text("\n".join(map(json.dumps, [*first.export("u"), damaged])))
    second = Recommender(model="mfu")
    assert second.learn_logs(log).left_out == {"invalid_field": 1}
    assert second.export("u") == first.export("u")
    assert names(second.predict("u")) == "ad"


def test_threads_may_share_it():
    recommender = Recommender()
    events = [e for user in "uv" for e in uses(user, "abc" * 40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(recommender.learn, events))
    assert [recommender.predict(user).events_seen for user in "uv"] == [120, 120]


def test_a_short_list_is_filled_after_the_users_own_items():
    recommender = crowd()
    assert names(recommender.predict("new")) == ""
    assert filled(recommender) == "abcd"
    recommender.learn(uses("new", "cz"))
    listed = recommender.predict("new", fill=True, k=4, timestamp=LATER).items
    assert [(entry.item, entry.new) for entry in listed[2:]] == [("a", True), ("b", True)]
    assert [entry.score for entry in listed] == sorted((e.score for e in listed), reverse=True)
    assert listed[2].probability > listed[3].probability > 0
    assert sum(entry.probability for entry in listed) < 1


def test_unseen_candidates_rank_by_what_others_take_up():
    recommender = crowd(users=9)
    recommender.learn(uses("new", "z"))
    asked = {"timestamp": LATER, "candidates": ["only u1", "nobody's", "d", "a", "z"]}
    chances = {e.item: e.probability for e in recommender.predict("new", **asked).items}
    assert list(chances.values()) == sorted(chances.values(), reverse=True)
    assert chances["a"] > chances["d"] > chances["only u1"] == chances["nobody's"] > 0
    assert "a" in names(recommender.predict("new", k=2, **asked))


def test_a_model_without_probabilities_is_filled_too():
    recommender = crowd(model="mfu")
    assert filled(recommender) == "abcd"
    assert names(recommender.predict("new", candidates=["x", "c", "a"])) == "acx"


def test_an_item_is_shared_only_while_enough_users_have_it():
    assert filled(crowd(users=4)) == ""
    assert filled(crowd(users=4, popular_min_users=4)) == "abcd"
    recommender = crowd()
    recommender.remove("u0", "b")
    assert filled(recommender) == "acd"
    recommender.forget("u1")
    assert filled(recommender) == ""


@pytest.mark.parametrize("command", ["hide", "dismiss", "remove"])
def test_an_item_that_the_user_turned_down_is_never_filled_in(command):
    recommender = crowd(model="mru")
    getattr(recommender, command)("new", "b", timestamp=START)
    assert filled(recommender) == "acd"


def test_pinned_and_added_items_are_listed_once():
    recommender = crowd()
    recommender.pin("new", "c", timestamp=START)
    recommender.add("new", "d", timestamp=START)
    assert filled(recommender) == "cdab"
    assert filled(recommender, candidates=list("abcd")) == "cabd"


def test_only_app_is_shared_unless_asked():
    site = {"domain": "site"}
    assert filled(crowd(fields=site, model="mru"), **site) == ""
    assert filled(crowd(fields=site, model="mru", popular_domains=["site"]), **site) == "abcd"
    assert filled(crowd(model="mru", popular_domains=[])) == ""
    with pytest.raises(NextpickError, match="never shared"):
        Recommender(popular_domains=["app", "call"])


@pytest.mark.parametrize("domain", ["call", "app"])
def test_a_contact_is_never_shared(domain):
    recommender = Recommender(model="mru")
    for user in range(9):
        recommender.learn(user=user, contact="+447700900123", direction="outgoing", domain=domain)
    assert filled(recommender, domain=domain) == ""


@pytest.mark.parametrize("seed", range(5))
def test_what_is_popular_does_not_depend_on_the_order_of_arrival(seed):
    rng = random.Random(seed)
    records = [e for n in range(8) for e in uses(f"u{n}", rng.choices("abcdefgh", k=12))]
    for command in ("remove", "undo") * 3:
        records.append(rng.choice(records) | {"command": command})

    def popular(arrivals):
        recommender = Recommender(popular_min_users=3)
        for record in arrivals:
            (recommender.send if "command" in record else recommender.learn)(record)
        return recommender.predict("new", fill=True, timestamp=LATER).items

    assert popular(rng.sample(records * 2, 2 * len(records))) == popular(records) != []
