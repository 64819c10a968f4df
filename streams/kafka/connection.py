"""How every client reaches Kafka. kafka-python and aiokafka take the same arguments."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import ProducerClosed

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.oauth import Tokens
from nextpick.streams.kafka.patches import abandon, patch_aiokafka
from nextpick.streams.kafka.settings import Connection

_BATCH_BYTES = 256 * 1024  # A larger record travels alone.
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(\d{1,5}))?", re.A)

patch_aiokafka()


@cache
def client_options(connection: Connection) -> dict[str, Any]:
    """Raises `NextpickError` when the settings contradict each other."""
    brokers = [address.strip() for address in connection.brokers.split(",")]
    if not all(map(_is_address, brokers)):
        raise NextpickError("--brokers is not a list of HOST:PORT, like 127.0.0.1:9092")
    protocol = connection.security_protocol
    options: dict[str, Any] = {
        "bootstrap_servers": brokers,
        "client_id": "nextpick",
        "security_protocol": protocol,
    }
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls(connection)
    elif connection.ssl_ca_file or connection.ssl_cert_file or connection.ssl_key_file:
        raise NextpickError("a TLS file is set, so --security-protocol must be SSL or SASL_SSL")
    return options | _login(connection)


def _is_address(text: str) -> bool:
    found = _ADDRESS.fullmatch(text)
    return found is not None and 0 < int(found[2] or 9092) < 2**16


def _login(connection: Connection) -> dict[str, Any]:
    name, password = connection.sasl_username, connection.sasl_password
    has_oauth = any(value for key, value in vars(connection).items() if key.startswith("oauth_"))
    if not connection.security_protocol.startswith("SASL"):
        if name or password or has_oauth:
            raise NextpickError("a login is set, so --security-protocol must be one with SASL")
        return {}
    login = {"sasl_mechanism": connection.sasl_mechanism}
    if connection.sasl_mechanism == "OAUTHBEARER":
        return login | {"sasl_oauth_token_provider": Tokens(connection)}
    if has_oauth:
        raise NextpickError("an --oauth-* setting is set, so --sasl-mechanism must be OAUTHBEARER")
    if not (name and password):
        raise NextpickError(
            f"{connection.security_protocol} needs --sasl-username and NEXTPICK_SASL_PASSWORD"
        )
    return login | {"sasl_plain_username": name, "sasl_plain_password": password}


@asynccontextmanager
async def producing(connection: Connection, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
    """An idempotent producer. Leaving drops what is unsent, where `stop` would wait for ever."""
    producer = AIOKafkaProducer(
        **client_options(connection),
        enable_idempotence=True,
        request_timeout_ms=20_000,
        **{"max_batch_size": _BATCH_BYTES} | options,
    )
    try:
        await producer.start()
        yield producer
    finally:
        producer._message_accumulator.fail_all(ProducerClosed())
        with suppress(Exception):
            async with asyncio.timeout(0.2):
                await producer.stop()
        with suppress(TimeoutError):  # A socket closes only once its peer has taken all it holds.
            async with asyncio.timeout(1):
                await producer.client.close()


@asynccontextmanager
async def consuming(
    connection: Connection, partitions: list[TopicPartition] | None, **options: Any
) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of these partitions. With None, it is for the caller to subscribe."""
    consumer = AIOKafkaConsumer(**client_options(connection), **options)
    try:
        await consumer.start()
        if partitions is not None:
            consumer.assign(partitions)
        yield consumer
    finally:
        await close_consumer(consumer)


async def close_consumer(consumer: AIOKafkaConsumer) -> None:
    """In a bounded time, and for good, even if Kafka is away or one of its tasks has died."""
    # In a task of its own, as `stop` can raise the CancelledError of aiokafka's tasks.
    stopping = asyncio.create_task(consumer.stop())
    try:
        await asyncio.wait([stopping], timeout=2)
    finally:
        if not stopping.done() or stopping.cancelled() or stopping.exception():
            stopping.cancel()
            abandon(consumer)


def _tls(connection: Connection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=connection.ssl_ca_file)
        if connection.ssl_cert_file:
            context.load_cert_chain(connection.ssl_cert_file, connection.ssl_key_file, password="")
    except OSError as error:
        raise NextpickError(f"cannot load a TLS file ({error}): check the --ssl-* paths") from None
    return context
