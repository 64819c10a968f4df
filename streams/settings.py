"""The settings of the connection, the topics and the worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nextpick.schemas.settings import setting


@dataclass(frozen=True, repr=False)
class Connection:
    brokers: str = setting("127.0.0.1:9092", "Kafka's addresses, as HOST:PORT,HOST:PORT.")
    topic_prefix: str = setting("nextpick", "Start of every topic's name, and the consumer group.")
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"] = setting(
        "PLAINTEXT", "How to talk to Kafka."
    )
    ssl_ca_file: Path | None = setting(None, "Certificates to trust in place of the system's.")
    ssl_cert_file: Path | None = setting(None, "Client certificate, for mutual TLS.")
    ssl_key_file: Path | None = setting(None, "Its unencrypted key, if in a file of its own.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = setting(
        "SCRAM-SHA-512", "How to log in."
    )
    sasl_username: str | None = setting(None, "Name to log in with.")
    sasl_password: str | None = setting(
        None, "Its password. Set NEXTPICK_SASL_PASSWORD, as other users can see flags."
    )


@dataclass(frozen=True)
class NewTopics:
    partitions: int | None = setting(
        None, "Partitions of each topic. The default is what the topics have, or 12.", min=1
    )
    replication: int | None = setting(
        None, "Replicas of a new topic. The default is 3, or all brokers if fewer.", min=1
    )
    retention_days: float = setting(7.0, "How long a new topic keeps its records.", min=0.001)


@dataclass(frozen=True)
class WorkerSettings:
    data_dir: Path = setting(Path("nextpick-data/worker"), "This worker's own folder for RocksDB.")
    http_host: str = setting("127.0.0.1", "Address of /metrics, /healthz and /readyz.")
    http_port: int = setting(9464, "Their port.", min=0, max=65_535)
    cache_users: int = setting(20_000, "Users to keep in memory.", min=1)
    checkpoint_seconds: float = setting(1.0, "Time between checkpoints.", min=0.05, max=30)
    session_seconds: float = setting(
        15.0, "Silence after which Kafka gives this worker's partitions away.", min=1, max=300
    )
    expire_idle_days: float | None = setting(
        None, "Erase users who have sent nothing for this long. Off by default.", min=1e-6
    )
    metric_domain: tuple[str, ...] = setting(
        (), "A domain to name in metrics, besides app, call and those of --model and --prior."
    )
    accept_new_inputs: bool = setting(
        False, "Keep the models, and read a recreated input topic from its start."
    )
    log_format: Literal["json", "text"] = setting("json", "Form of the log on standard error.")
    log_level: Literal["info", "warning", "error"] = setting("info", "Least severity to log.")
