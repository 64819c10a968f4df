"""The settings of the connection, and of new topics."""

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
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = setting(
        "SCRAM-SHA-512", "How to log in."
    )
    sasl_username: str | None = setting(None, "Name to log in with.")
    sasl_password: str | None = setting(
        None, "Its password. Set NEXTPICK_SASL_PASSWORD, as other users can see flags."
    )
    oauth_token_url: str | None = setting(None, "Token endpoint for OAuth's client credentials.")
    oauth_client_id: str | None = setting(None, "Client id to give it.")
    oauth_client_secret: str | None = setting(None, "Its secret. Set NEXTPICK_OAUTH_CLIENT_SECRET.")
    oauth_scope: str | None = setting(None, "Scope to ask it for.")
    oauth_provider: str | None = setting(
        None, "In place of an endpoint, a function that returns a token, as package.module:name."
    )
    oauth_extension: tuple[str, ...] = setting((), "NAME=VALUE to send to Kafka with the token.")


@dataclass(frozen=True)
class NewTopics:
    partitions: int | None = setting(
        None,
        "Partitions of each topic. The default is what the topics have, or 12.",
        min=1,
        max=10_000,
    )
    replication: int | None = setting(
        None, "Replicas of a new topic. The default is 3, or all brokers if fewer.", min=1, max=100
    )
    retention_days: float = setting(
        7.0, "How long a new topic keeps its records.", min=0.001, max=36_500
    )
