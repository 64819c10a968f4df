from itertools import cycle
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.streams.sources import backlog
from nextpick.streams.sources.backlog import Backlog, next_round

PARTITIONS = st.lists(st.lists(st.integers(0, 30), max_size=8), min_size=1, max_size=4)
SIZES = st.lists(st.integers(0, 3), max_size=6)


def records(times):
    return [SimpleNamespace(offset=n, timestamp=time, value=b"") for n, time in enumerate(times)]


def taken(partitions, sizes):
    """The records' times, round by round, when fetches of these sizes bring them."""
    kafka, times = list(map(records, partitions)), []
    backlogs = {number: Backlog() for number in range(len(kafka))}
    for step, size in zip(range(300), cycle([*sizes, 1])):
        number = step // (len(sizes) + 1) % len(kafka)
        backlogs[number].batches += kafka[number][:size]
        del kafka[number][:size]
        backlogs[number].has_more = bool(kafka[number])
        some = next_round(backlogs)
        for key, each in some.items():
            backlogs[key].done(each[-1].offset + 1)
        times += sorted(record.timestamp for each in some.values() for record in each)
    return times


@pytest.fixture(autouse=True, scope="module")
def patient():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backlog, "_PATIENCE_SECONDS", 1e9)
        yield


@given(PARTITIONS, SIZES)
def test_partitions_are_taken_in_the_order_of_their_times(partitions, sizes):
    everything = sorted(time for times in partitions for time in times)
    assert taken(list(map(sorted, partitions)), sizes) == everything
    assert sorted(taken(partitions, sizes)) == everything  # Producers' clocks can be in any order.


def test_a_partition_that_brings_nothing_holds_up_the_others_only_for_a_while(monkeypatch):
    backlogs = {"silent": Backlog(), "busy": Backlog()}
    backlogs["busy"].batches += records([5])
    assert next_round(backlogs) == {}
    monkeypatch.setattr(backlog, "_PATIENCE_SECONDS", -1)
    assert list(next_round(backlogs)) == ["busy"]
