"""A local broker on loopback: real Apache Kafka, or librdkafka's in-memory one."""

import base64
import hashlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from nextpick.deploy.relay import HOST, Relay
from nextpick.schemas.errors import NextpickError

_FILES = Path(__file__).with_name("kafka")
_POM = _FILES / "pom.xml"
_START_SECONDS = 120

_given_ports: deque[int] = deque(maxlen=1000)


def free_port() -> int:
    """Never one that it gave lately, whose taker may not be listening yet."""
    while True:
        with socket.create_server((HOST, 0)) as listener:
            port: int = listener.getsockname()[1]
        if port not in _given_ports:
            _given_ports.append(port)
            return port


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def has_jars() -> bool:
    return _jar_folder().exists()


def has_real_kafka() -> bool:
    """Whether Java 17+ is here, and Maven or the jars that it fetched before."""
    if not shutil.which("java") or not (shutil.which("mvn") or has_jars()):
        return False
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    return version is not None and int(version[1]) >= 17


class LocalKafka:
    """One KRaft node. `properties` override its settings.

    For a node of a larger cluster they give `node.id`, `controller.quorum.voters`, `cluster.id`,
    and `listeners` with one named CONTROLLER.
    """

    def __init__(
        self, folder: Path, port: int, properties: Mapping[str, str] | None = None
    ) -> None:
        self.folder = folder.absolute()
        self.port = port
        self.address = f"{HOST}:{port}"
        self.properties = dict(properties or {})
        self.log = self.folder / "kafka.log"

    def __enter__(self) -> "LocalKafka":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        _require_free(self.port)
        config = self._configure()
        java = ["java", "-Xmx1g", "-XX:+UseSerialGC", "-cp", str(jars() / "*")]
        with self.log.open("w") as log:
            if not (self.folder / "topics" / "meta.properties").exists():
                cluster = self.properties.get("cluster.id") or new_cluster_id()
                tool = [
                    "kafka.tools.StorageTool",
                    "format",
                    f"--cluster-id={cluster}",
                    "-c",
                    config,
                ]
                if subprocess.run([*java, *tool], stdout=log, stderr=log).returncode:
                    raise self.failure()
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", config], stdout=log, stderr=log, start_new_session=True
            )
        try:
            self._wait_until_started()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        self.process.terminate()
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _configure(self) -> str:
        controller = f"{HOST}:{free_port()}"
        properties = {
            "listeners": f"PLAINTEXT://{self.address}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": str(self.folder / "topics"),
        } | self.properties
        if "CONTROLLER" not in properties["listeners"]:
            properties["listeners"] += f",CONTROLLER://{controller}"
        lines = "".join(f"{name}={value}\n" for name, value in properties.items())
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "server.properties"
        config.write_text((_FILES / "server.properties").read_text() + lines)
        return str(config)

    def _wait_until_started(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while b"Kafka Server started" not in self.log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure()
            time.sleep(0.1)

    def failure(self) -> NextpickError:
        causes = re.findall(r"^\S*Exception: (.+)", self.log.read_text(errors="replace"), re.M)
        return NextpickError(f"Kafka is not running: {causes[0] if causes else f'see {self.log}'}")


@contextmanager
def in_memory(port: int) -> Iterator[None]:
    from confluent_kafka import Producer

    _require_free(port)
    host = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    (node,) = host.list_topics(timeout=10).brokers.values()
    with Relay(port, node.port).running():
        yield


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise NextpickError(f"cannot listen ({error}): choose another --port") from None


def _jar_folder(pom: Path = _POM) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    digest = hashlib.sha256(pom.read_bytes()).hexdigest()[:12]
    return cache / "nextpick" / f"kafka-{digest}"


def jars(pom: Path = _POM) -> Path:
    """The folder of a Maven project's dependencies, which are fetched once."""
    folder = _jar_folder(pom)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            shutil.copy(pom, scratch)
            maven = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            if subprocess.run(maven, cwd=scratch, capture_output=True).returncode:
                raise NextpickError(
                    "Maven could not fetch Kafka: check its network settings, or use --in-memory"
                )
            Path(scratch, "jars").rename(folder)
    return folder
