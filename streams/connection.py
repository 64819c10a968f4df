"""How every client reaches Kafka. kafka-python and aiokafka take the same arguments."""

import re
import ssl
from functools import cache
from typing import Any

from schemas.errors import NextpickError
from streams.settings import Connection

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?")


@cache
def client_options(connection: Connection) -> dict[str, Any]:
    """Raises `NextpickError` when the settings contradict each other."""
    brokers = [address.strip() for address in connection.brokers.split(",")]
    if not all(map(_ADDRESS.fullmatch, brokers)):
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
    if protocol.startswith("SASL"):
        if not (connection.sasl_username and connection.sasl_password):
            raise NextpickError(f"{protocol} needs --sasl-username and NEXTPICK_SASL_PASSWORD")
        options["sasl_mechanism"] = connection.sasl_mechanism
        options["sasl_plain_username"] = connection.sasl_username
        options["sasl_plain_password"] = connection.sasl_password
    elif connection.sasl_username or connection.sasl_password:
        raise NextpickError("a login is set, so --security-protocol must be one with SASL")
    return options


def _tls(connection: Connection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=connection.ssl_ca_file)
        if connection.ssl_cert_file:
            context.load_cert_chain(connection.ssl_cert_file, connection.ssl_key_file, password="")
    except OSError as error:
        raise NextpickError(f"cannot load a TLS file ({error}): check the --ssl-* paths") from None
    return context
