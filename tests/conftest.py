import logging
import os

import pytest
from hypothesis import settings

from nextpick.deploy.broker import LocalKafka, free_port, has_real_kafka
from tests.rig import Rig

logging.getLogger("kafka").setLevel(logging.ERROR)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_kafka():
    if not has_real_kafka():
        # A green CI run must mean that these tests ran.
        (pytest.fail if os.environ.get("NEXTPICK_TEST_ALL") else pytest.skip)(
            "real Kafka needs Java 17+ and Maven"
        )


@pytest.fixture(scope="session")
def kafka(real_kafka, tmp_path_factory):
    quick_cleaner = {"log.cleaner.backoff.ms": "200"}
    with LocalKafka(tmp_path_factory.mktemp("kafka"), free_port(), quick_cleaner) as broker:
        yield broker


@pytest.fixture
def rig(kafka, tmp_path):
    with Rig(kafka.address, tmp_path) as made:
        yield made.create()


def pytest_collection_modifyitems(items):
    for item in items:
        if "real_kafka" in item.fixturenames:
            item.add_marker(pytest.mark.kafka)
