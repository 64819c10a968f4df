"""A quick part of `make chaos`, and proof that the harness can fail."""

import pytest

from tests.chaos.faults import broker_and_cable, disturb


@pytest.fixture(scope="module")
def kafka(real_kafka, tmp_path_factory):
    with broker_and_cable(tmp_path_factory.mktemp("chaos")) as both:
        yield both


def test_nothing_is_lost_or_learned_twice(kafka, tmp_path):
    faults = "kill_written kill_committed freeze_delivered cut_off kill_broker corrupt_disk"
    verdict = disturb(*kafka, tmp_path, lambda _: faults.split(), seed=2)
    assert verdict.is_clean, verdict


def test_the_harness_fails_without_fencing(kafka, tmp_path):
    verdict = disturb(*kafka, tmp_path, lambda _: ["freeze_delivered"] * 2, 3, without="fencing")
    assert verdict.wrong_models > 0, verdict


def test_the_harness_fails_without_the_stored_offsets(kafka, tmp_path):
    verdict = disturb(*kafka, tmp_path, lambda _: ["kill_committed"] * 2, 4, without="offsets")
    assert not verdict.is_clean, verdict
