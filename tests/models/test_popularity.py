"""The counts of what users take up, on synthetic users."""

import random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models import popularity
from nextpick.models.popularity import FIRST_ITEMS, MemoryRecords, Popularity


def counted(users, min_users=2):
    records = MemoryRecords()
    table = Popularity(records, min_users)
    for user, items in users.items():
        table.count(str(user).encode(), {"app": list(items)} if items else {})
    return table, records


def seen(table, known=""):
    shares = table.shares("app", known)
    return [(name, shares.of(name)) for name in shares.best()], shares.of_any_other(1)


def test_an_item_leads_by_how_many_took_it_up_and_how_early():
    table, _ = counted({1: "abc", 2: "abc", 3: "xyc"})
    assert list(table.shares("app", "").best()) == ["c", "a", "b"]
    assert list(table.shares("app", "a").best()) == ["c", "b"]
    assert list(table.shares("site", "").best()) == []


def test_an_item_of_too_few_users_cannot_be_told_from_one_that_nobody_has():
    table, records = counted({1: ["all", "pair", "secret"], 2: ["all", "pair"], 3: ["all"]}, 3)
    shares = table.shares("app", "")
    assert list(shares.best()) == ["all"]
    assert shares.of("pair") == shares.of("secret") == shares.of("unheard of") == 0
    assert [key for key, value in records.items() if b"secret" in value] == [b"t1"]


@pytest.mark.parametrize("asked", [1, 50, 1000])
def test_shares_sum_to_at_most_one(asked):
    rng = random.Random(0)
    table, _ = counted({n: {str(int(rng.paretovariate(0.5))) for _ in range(9)} for n in range(99)})
    shares = table.shares("app", ["1", "2"])
    assert 0.5 < sum(map(shares.of, shares.best())) + asked * shares.of_any_other(asked) < 1 + 1e-9


def test_only_a_users_first_items_count():
    many = [str(n) for n in range(100)]
    assert list(counted({1: many, 2: many})[0].shares("app", "").best()) == many[:FIRST_ITEMS]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.lists(st.sampled_from("abcdefghij"), unique=True)),
        max_size=40,
    )
)
def test_any_history_leaves_what_its_end_alone_would(changes):
    """With so few leaders, their cache overflows and runs dry all the time."""
    with patch.object(popularity, "LEADERS", 2):
        (table, records), users = counted({}), {}
        for user, items in changes:
            users[user] = items
            table.count(str(user).encode(), {"app": items} if items else {})
            fresh, expected = counted(dict(sorted(users.items())))
            assert records == expected
            assert seen(table, "a") == seen(fresh, "a")
        for user in users:
            table.count(str(user).encode(), {})
        assert records == {}


def test_memory_holds_only_the_leaders_of_a_long_tail():
    table, _ = counted({})
    table.shares("app", "")
    for user in range(400):
        table.count(b"%d" % user, {"app": [f"{user // 2} {n}" for n in range(FIRST_ITEMS)]})
    assert len(table._leaders["app"].weights) <= 2 * popularity.LEADERS < 200 * FIRST_ITEMS
    assert len(list(table.shares("app", "").best())) == popularity.LEADERS
