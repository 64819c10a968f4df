import subprocess
import sys

import pytest

from tests.rig import ROOT, Rig


@pytest.fixture(scope="module")
def service(kafka, tmp_path_factory):
    with Rig(kafka.address, tmp_path_factory.mktemp("examples")) as rig:
        rig.worker("--topic-prefix=nextpick").ready()
        yield kafka.address


@pytest.mark.parametrize(
    ("client", "item"), [("kafka_python", "org.mail"), ("confluent_kafka", "c7")]
)
def test_an_example_prints_a_list(service, client, item):
    command = [sys.executable, ROOT / "examples" / f"with_{client}.py", service]
    assert f"'item': '{item}'" in subprocess.check_output(command, text=True, timeout=60)
