"""Fitting and reading priors. All events are synthetic."""

import random

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.ablation import ablate
from nextpick.cli import cli
from nextpick.models.evaluation.replay import timelines
from nextpick.models.habit.prior import read_prior, write_prior
from nextpick.models.habit.state import NOW, view
from nextpick.models.habit.training import fit, sequences
from nextpick.models.habit.training.examples import Examples, Source
from nextpick.models.habit.training.fit import train
from nextpick.models.habit.training.initial_weights import initial_weights
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event
from tests.models.habit.synthetic import MONDAY, ask, crowd, hit_rate, routine, taught, tops

LAYERS = ["heads", "head_bias", "from_item", "from_bucket", "readout"]


@pytest.fixture(scope="module")
def prior(tmp_path_factory):
    path = tmp_path_factory.mktemp("priors") / "routine.prior"
    train(crowd(6, 15), path)
    return path


@pytest.mark.parametrize("layer", LAYERS)
def test_gradients_match_finite_differences(layer):
    rng = np.random.default_rng(0)
    examples = Examples([Source(sequences.record_sequences(crowd(4, 8), None, rng))], rng)
    nets = initial_weights(rng)
    nets["schedule"]["reach"] = 100
    for name in LAYERS:  # The initial heads are whole numbers, where `rough_exp2` has corners.
        nets[name] += rng.normal(0, 0.2, nets[name].shape)
    work = examples._work[0]

    def bits():
        """Of the examples that 200 cursors stand at. The chosen row has the positive error."""
        turns = (np.array([[who, 0]]) for who in range(0, 400, 2))
        taken = (turn for turn in turns if examples._take(turn, NOW, nets))
        _, cursors, states = examples._supply
        starts = (cursors["state_start"][turn[0, 0]] for turn in taken)
        sizes = (view(states[start:][:100_000], item=np.uint8).header["rows"] for start in starts)
        chosen = (work["errors"][:rows].argmax() for rows in sizes)
        return sum(float(np.log2(work["probabilities"][row])) for row in chosen)

    examples._gradients[layer] = 0
    bits()
    gradient, start = examples._gradients[layer][NOW].copy(), nets[layer][NOW].copy()
    for _ in range(4):
        direction = np.sign(gradient) * (rng.random(gradient.shape) < 0.4)
        direction /= np.linalg.norm(direction)
        ends = []
        for step in (0.05, -0.05):
            nets[layer][NOW] = start + step * direction
            ends.append(bits())
        expected = pytest.approx((gradient * direction).sum(), rel=0.03, abs=0.1)
        assert (ends[0] - ends[1]) / 0.1 == expected


def test_the_same_seed_gives_the_same_file(tmp_path):
    files = []
    for n, seed in enumerate((3, 3, 4)):
        train(crowd(3, 3), tmp_path / str(n), seed=seed)
        files.append((tmp_path / str(n)).read_bytes())
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize("moment", ["now", "ahead"])
def test_a_fitted_prior_helps_users_that_it_never_saw(prior, moment):
    def first_days(path):
        return hit_rate(
            [t for n in range(20) for t in tops(routine(f"v{n}", 6), path, moment=moment)]
        )

    assert first_days(prior) > first_days(None) + 0.005


@pytest.mark.parametrize("events", [2, 30])
def test_a_tiny_log_gives_a_usable_prior(tmp_path, events):
    train(routine("u", 2)[:events], tmp_path / "p")
    assert hit_rate(tops(routine("v", 30), tmp_path / "p")) > 0.45


def test_needs_a_selection_to_learn_from(tmp_path):
    missed = [Event("u", "call", MONDAY + n, item="a", direction="missed") for n in range(9)]
    for events in ([], routine("u", 1)[:1], missed):
        with pytest.raises(NextpickError, match="nothing to train on"):
            train(events, tmp_path / "p")
    assert not list(tmp_path.iterdir())


def test_trains_through_repeats_and_users_past_the_item_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "_PASSES", 2)
    monkeypatch.setattr(fit, "_COVARIANCE_BATCHES", 200)
    rng = random.Random(0)
    items = [rng.choice(["a", str(n), str(n)]) for n in range(2 * limits.ITEMS)]
    events = [Event("u", "app", MONDAY + n, item=item) for n, item in enumerate(items)]
    assert train(events + events, tmp_path / "p") == (1, len(events))
    assert ask(taught(events, tmp_path / "p"), 0, 0.6)[0].item == "a"


def test_a_large_log_is_sampled(monkeypatch):
    monkeypatch.setattr(sequences, "MOST_STEPS", 300)
    monkeypatch.setattr(sequences, "LONGEST_SEQUENCE", 100)
    recorded = sequences.record_sequences(crowd(9, 10), None, np.random.default_rng(0))
    assert list(map(len, recorded)) == [100] * 3


def test_evidence_that_is_left_out_has_no_effect(tmp_path, prior):
    train(crowd(3, 5), tmp_path / "p", without="place")
    events = routine("u", 5)
    for event in events:
        event.wifi = "home" if event.item == "news" else "work"
    for path, ignores in ((prior, False), (tmp_path / "p", True)):
        home, work = (ask(taught(events, path), 5, 9, wifi=wifi) for wifi in ("home", "work"))
        assert (home == work) == ignores


def test_the_ablation_finds_the_evidence_that_matters(tmp_path):
    mrr = ablate(timelines(crowd(4, 10)), tmp_path)
    assert mrr["without sequence"] < min(mrr["everything"], mrr["without place"]) - 0.01


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: b"", "is not a prior"),
        (lambda file: b"user,item\n" * 9, "is not a prior"),
        (lambda file: file[:15], "is damaged"),
        (lambda file: file[:-1], "is damaged"),
        (lambda file: file + b"\0", "is damaged"),
        (lambda file: file[:99] + bytes([file[99] ^ 1]) + file[100:], "is damaged"),
        (lambda file: file[:15] + b"\3" + file[16:], "later release"),
    ],
)
def test_refuses_a_damaged_prior(tmp_path, prior, damage, message):
    (tmp_path / "p").write_bytes(damage(prior.read_bytes()))
    with pytest.raises(NextpickError, match=message):
        taught(routine("u", 1), tmp_path / "p")


def test_refuses_a_missing_prior_and_one_that_is_not_finite(tmp_path):
    with pytest.raises(NextpickError, match="cannot read"):
        read_prior(str(tmp_path / "p"))
    nets = initial_weights(np.random.default_rng(0))
    nets["readout"][0, 0, 0] = np.nan
    write_prior(nets, tmp_path / "p")
    with pytest.raises(NextpickError, match="is damaged"):
        read_prior(str(tmp_path / "p"))


def test_the_command_writes_a_prior_and_never_over_a_log(tmp_path):
    log = tmp_path / "log.csv"
    rows = "user,timestamp,item\n" + "".join(f"{e.user},{e.time},{e.item}\n" for e in crowd(2, 2))
    log.write_text(rows)

    def run(output):
        arguments = ["train", str(log), "--output", str(output)]
        return CliRunner().invoke(cli, arguments, catch_exceptions=False)

    result = run(tmp_path / "p")
    assert "96 selections in 2 histories" in result.stdout
    assert "shipped prior may do better" in result.stderr
    assert hit_rate(tops(routine("v", 30), tmp_path / "p")) > 0.45
    for output, message in ((log, "one of the logs"), (tmp_path / "no" / "p", "can be written")):
        with pytest.raises(NextpickError, match=message):
            run(output)
    assert log.read_text() == rows
