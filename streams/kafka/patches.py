"""Fixes to aiokafka 0.14, for every client of this process."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaConsumer, conn, errors
from aiokafka.client import AIOKafkaClient

_HANDSHAKE_SECONDS = 10
_HEAD_START_SECONDS = 0.25  # Of each address over the next.

_bootstrap = AIOKafkaClient.bootstrap


class _Connection(conn.AIOKafkaConnection):  # type: ignore[misc]
    async def connect(self) -> Any:
        """A client makes one connection at a time, so a frozen broker holds up the others."""
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            return await super().connect()

    def send(self, request: Any, expect_response: bool = True) -> Any:
        """uvloop raises RuntimeError on a write to a socket that was reset a moment ago.

        That ends the task which refreshes the metadata, and the client then waits for ever.
        """
        if self._writer is not None and self._writer.is_closing():
            self.close(reason=conn.CloseReason.CONNECTION_BROKEN)
        return super().send(request, expect_response)

    def authenticator_oauth(self) -> "_Bearer":
        return _Bearer(sasl_oauth_token_provider=self._sasl_oauth_token_provider)


class _Bearer(conn.OAuthAuthenticator):  # type: ignore[misc]
    """aiokafka takes the broker's refusal of a token for a welcome."""

    async def step(self, payload: bytes | None) -> tuple[bytes, bool] | None:
        tokens = self._sasl_oauth_token_provider
        if payload is None:
            token = await asyncio.to_thread(tokens.token)
            return self._build_oauth_client_request(token, self._token_extensions()).encode(), True
        if payload:
            tokens.refused()
            raise errors.AuthenticationFailedError(
                f"Kafka refused the token: {payload.decode(errors='replace')}"
            )
        return None


async def _bootstrap_from_the_quickest(client: AIOKafkaClient) -> None:
    """aiokafka tries one address at a time, and gives a silent one a whole request's time."""
    hosts = conn.collect_hosts(client._bootstrap_servers)
    if len(hosts) > 1:
        greetings = [
            asyncio.create_task(_greet(client, host, port, turn * _HEAD_START_SECONDS))
            for turn, (host, port, _) in enumerate(hosts)
        ]
        try:
            client._bootstrap_servers = [await _first_success(greetings)]
        finally:
            for greeting in greetings:
                greeting.cancel()
    await _bootstrap(client)


async def _greet(client: AIOKafkaClient, host: str, port: int, delay: float) -> str:
    await asyncio.sleep(delay)
    connection = await conn.create_conn(
        host,
        port,
        client_id=client._client_id,
        request_timeout_ms=client._request_timeout_ms,
        ssl_context=client._ssl_context,
        security_protocol=client._security_protocol.removeprefix("SASL_"),
    )
    connection.close()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def _first_success(greetings: list[asyncio.Task[str]]) -> str:
    causes = []
    for greeting in asyncio.as_completed(greetings):
        try:
            return await greeting
        except (OSError, errors.KafkaError) as error:
            causes.append(str(error) or "no answer")
    raise errors.KafkaConnectionError(causes[0])


def abandon(consumer: AIOKafkaConsumer) -> None:
    """End one that `stop` could not. Left alone, it would rejoin its group or keep its sockets."""
    client = consumer._client
    client._get_conn = _no_connection
    for part in filter(None, (consumer._coordinator, consumer._fetcher, client)):
        for task in vars(part).values():
            if isinstance(task, asyncio.Task):
                task.cancel()
    for connection in client._conns.values():
        connection.close(reason=conn.CloseReason.SHUTDOWN)


async def _no_connection(*_: object, **__: object) -> None:
    raise asyncio.CancelledError


def patch_aiokafka() -> None:
    conn.AIOKafkaConnection = _Connection
    AIOKafkaClient.bootstrap = _bootstrap_from_the_quickest
