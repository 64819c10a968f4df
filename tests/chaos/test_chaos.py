"""A quick part of `make chaos`, and proof that the harness can fail."""

import pytest

from tests.chaos.brokers import Brokers
from tests.chaos.run import disturb


@pytest.fixture(scope="module")
def brokers(real_kafka, tmp_path_factory):
    with Brokers(tmp_path_factory.mktemp("chaos"), 1).running() as running:
        yield running


def test_nothing_is_lost_or_learned_twice(brokers, tmp_path):
    faults = "kill_written kill_committed freeze_delivered cut_off kill_broker corrupt_disk"
    faults += " stall corrupt_while_serving"
    verdict = disturb(brokers, tmp_path, lambda _: faults.split(), seed=2, rate=400)
    assert verdict.is_clean, verdict


def test_the_harness_fails_without_fencing(brokers, tmp_path):
    verdict = disturb(brokers, tmp_path, lambda _: ["freeze_then_die"], 3, "fencing", rate=400)
    assert verdict.lost > 0 and verdict.wrong_models > 0, verdict


def test_the_harness_fails_without_the_stored_offsets(brokers, tmp_path):
    verdict = disturb(brokers, tmp_path, lambda _: ["kill_delivered"] * 2, 4, "offsets", rate=400)
    assert verdict.lost > 0, verdict
