"""Priors and stored users know their features by name. All events are synthetic."""

import msgspec
import numpy as np
import pytest
from xxhash import xxh3_64_digest

from nextpick.models.habit import format1, prior, state
from nextpick.models.habit.features.item_features import ITEM_FEATURES, STORED
from nextpick.models.habit.features.tallies import TALLIES
from nextpick.models.habit.predictor import Habit, HabitParameters
from nextpick.models.habit.simd import WIDTH
from nextpick.models.habit.weights import INPUTS, LABELS, OF_HIDDEN, Inputs, by_name
from nextpick.models.predictor import Context
from nextpick.schemas.errors import NextpickError
from tests.models.habit.synthetic import MONDAY, alone

RELEASED = "tests/streams/format1.prior"
EVENTS = [(n * n % 7, 900 * n) for n in range(700)]
NOW = Context(MONDAY + 7e5, MONDAY + 7e5)


def written(path, inputs, weights):
    content = {"inputs": inputs, "schedules": format1.SCHEDULES, "weights": weights.tobytes()}
    body = msgspec.msgpack.encode(content)
    path.write_bytes(b"nextpick prior\n\2" + body + xxh3_64_digest(body))
    return str(path)


@pytest.fixture
def released(request):
    return request.config.rootpath / RELEASED


def test_features_beyond_the_first_vector_are_learned():
    assert STORED > WIDTH < len(INPUTS.present)
    nets = prior.prior_for("", "general").nets
    for layer, names in (("from_item", INPUTS.item), ("from_bucket", INPUTS.present)):
        for name in names[WIDTH:]:
            assert nets[layer][0, :, LABELS[layer].index(name)].any(), name


def test_an_older_prior_gives_later_features_no_weight_and_no_step(released):
    later = [name not in format1.INPUTS.labels()["readout"] for name in LABELS["readout"]]
    change = state.view(alone(EVENTS, prior=str(released)).save()).header["change"].reshape(2, -1)
    assert any(later)
    assert change.any()
    assert not change[:, later].any()
    assert not prior.read_prior(str(released)).nets["readout"].reshape(2, -1)[:, later].any()


def test_the_order_of_a_priors_features_means_nothing(released, tmp_path):
    old = np.frombuffer(released.read_bytes()[16:-8], format1.INPUTS.weights_type())
    turned, new = Inputs(*(names[::-1] for names in format1.INPUTS)), old.copy()
    new["heads"][:, :20] = old["heads"][:, 19::-1]
    new["from_item"][:, :, WIDTH:] = old["from_item"][:, :, : WIDTH - 1 : -1]
    new["from_bucket"][:, :, -WIDTH:] = old["from_bucket"][:, :, : -WIDTH - 1 : -1]
    new["readout"][:, 1] = old["readout"][:, 1, ::-1]
    paths = str(released), written(tmp_path / "p", turned, new)
    first, second = (alone(EVENTS, prior=path, adaptation=0).rank(NOW, "now", 9) for path in paths)
    assert first == second


def test_refuses_a_prior_with_a_feature_of_a_later_release(released, tmp_path):
    inputs = format1.INPUTS._replace(item=("telepathy", *format1.INPUTS.item[1:]))
    weights = np.frombuffer(released.read_bytes()[16:-8], np.uint8)
    with pytest.raises(NextpickError, match="later release"):
        prior.read_prior(written(tmp_path / "p", inputs, weights))


def saved_without(stored, feature):
    """The state as a release that lacked one stored feature would have written it."""
    user, names = state.view(stored), tuple(name for name in INPUTS.item if name != feature)
    bins = {state.code(tally.name): tally.bins for tally in TALLIES}
    codes = np.array(list(map(state.code, names)), "<u2").tobytes()
    body = msgspec.msgpack.encode((codes, STORED - 1, bins))
    labels = Inputs((), names, ()).labels()["readout"]
    header = np.zeros(1, state.header_type(len(labels) // WIDTH))
    for field in header.dtype.names[:-1]:
        header[field] = user.header[field]
    change = by_name(user.header["change"].reshape(2, -1), 1, LABELS["readout"], labels)
    header["change"] = change.reshape(2, -1, WIDTH)
    items = np.zeros(len(user.items), state.item_type(STORED - 1, [*bins.values()]))
    items["totals"], items["counters"] = user.items["totals"], user.items["counters"]
    items["features"] = np.delete(user.items["features"], ITEM_FEATURES.names().index(feature), 1)
    parts = header, *user.window, user.transitions, user.signals, items
    layout = bytes([2, len(body)]) + body + bytes(-(len(body) + 2) % 8)
    return layout + b"".join(part.tobytes() for part in parts)


def test_a_state_saved_before_a_feature_was_added_opens_whole(released):
    # The released prior does not read `unanswered`, which is zero for apps in any case.
    model, reopened = alone(EVENTS, prior=str(released)), alone([], prior=str(released))
    reopened.load(saved_without(model.save(), "unanswered"))
    before, after = state.view(model.save()), state.view(reopened.save())
    assert (after.items == before.items).all()
    assert (after.transitions[: len(before.transitions)] == before.transitions).all()
    assert reopened.rank(NOW, "now", 9) == model.rank(NOW, "now", 9)


def test_another_prior_keeps_all_but_the_weights_on_hidden_units(released):
    old, new = alone(EVENTS, prior=str(released)), alone([])
    new.load(old.save())
    before, after = state.view(old.save()), state.view(new.save())
    assert (after.window.wide == before.window.wide).all()
    assert (after.items == before.items).all()
    kept, reset = np.split(after.header["change"], [OF_HIDDEN], axis=1)
    assert kept.any()
    assert (kept == before.header["change"][:, :OF_HIDDEN]).all()
    assert not reset.any()


def test_the_version_follows_the_prior(released):
    shipped, other = HabitParameters(), HabitParameters(prior=str(released))
    versions = [Habit.version(shipped, "app"), Habit.version(shipped, "call")]
    assert len({*versions, Habit.version(other, "app"), Habit.version(other, "call")}) == 3
