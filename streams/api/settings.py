"""The settings of the HTTP API."""

from dataclasses import dataclass
from pathlib import Path

from nextpick.schemas.settings import setting


@dataclass(frozen=True, repr=False)
class ApiSettings:
    api_port: int | None = setting(
        None, "Also serve the HTTP API, on this port. It needs a token.", min=0, max=65_535
    )
    api_host: str = setting("127.0.0.1", "Address to serve the API on.")
    api_token: str | None = setting(
        None,
        "What clients must send as their bearer token, or OLD,NEW during a rotation. "
        "Set NEXTPICK_API_TOKEN, as other users can see flags.",
    )
    api_address: str | None = setting(
        None,
        "The name or address at which other workers reach this one's API. The default is "
        "--api-host or, if that is every interface, this machine's address.",
    )
    api_cert_file: Path | None = setting(None, "Serve the API over TLS, with this certificate.")
    api_key_file: Path | None = setting(None, "Its unencrypted key, if in a file of its own.")
    api_ca_file: Path | None = setting(
        None,
        "Who signs the other workers' certificates. Without it they must have this one's.",
    )
