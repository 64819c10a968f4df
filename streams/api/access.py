"""Who may use the API, where it listens, and how workers reach each other."""

import hmac
import re
import resource
import socket
import ssl

from yarl import URL

from nextpick.schemas.errors import NextpickError
from nextpick.streams.api.settings import ApiSettings

MOST_CONNECTIONS = 4096
_CERTIFICATE = re.compile("-+BEGIN CERTIFICATE.*?END CERTIFICATE-+", re.DOTALL)


def bound(host: str, port: int, flag: str) -> socket.socket:
    """It refuses connections until it is served, so that no client waits for a worker to start."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, TypeError, UnicodeError) as error:
        listener.close()
        raise NextpickError(f"cannot listen ({error}): choose another {flag}") from None
    return listener


class Access:
    """Raises `NextpickError` if the settings are wrong or the port is taken."""

    def __init__(self, settings: ApiSettings) -> None:
        self.tokens = (settings.api_token or "").replace(",", " ").split()
        if not 1 <= len(self.tokens) <= 2 or not re.fullmatch("[!-~]+", "".join(self.tokens)):
            raise NextpickError(
                "--api-port needs NEXTPICK_API_TOKEN: one token of printable ASCII, such as from "
                "`openssl rand -hex 32`, or OLD,NEW during a rotation"
            )
        self._first, self._last = self.tokens[0].encode(), self.tokens[-1].encode()
        self.server_tls, self.client_tls = _tls(settings)
        self.listener = bound(settings.api_host, settings.api_port or 0, "--api-port")
        scheme, port = "https" if self.server_tls else "http", self.listener.getsockname()[1]
        try:
            self.url = str(URL.build(scheme=scheme, host=_address(settings), port=port))
        except (OSError, ValueError) as error:
            raise NextpickError(
                f"other workers could not reach this one ({error}): "
                "set --api-address to its host name or IP address"
            ) from None
        # RocksDB and Kafka's connections need the other files.
        self.connections = min(MOST_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 3)

    def admits(self, authorization: str) -> bool:
        """In a time that tells nothing of the tokens' content."""
        scheme, _, token = authorization.partition(" ")
        given = token.strip().encode(errors="backslashreplace")
        matches = hmac.compare_digest(self._first, given) | hmac.compare_digest(self._last, given)
        return matches and scheme.lower() == "bearer"


def _address(settings: ApiSettings) -> str:
    if settings.api_address or settings.api_host not in ("0.0.0.0", "::", ""):
        return settings.api_address or settings.api_host
    return socket.gethostbyname(socket.gethostname())


def _tls(settings: ApiSettings) -> tuple[ssl.SSLContext | None, ssl.SSLContext | None]:
    if not settings.api_cert_file:
        if settings.api_key_file or settings.api_ca_file:
            raise NextpickError("--api-key-file and --api-ca-file need --api-cert-file")
        return None, None
    try:
        server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        server.load_cert_chain(settings.api_cert_file, settings.api_key_file, password="")
        if settings.api_ca_file:
            return server, ssl.create_default_context(cafile=settings.api_ca_file)
        own = _CERTIFICATE.findall(settings.api_cert_file.read_text(errors="replace"))[0]
    except OSError as error:
        raise NextpickError(f"cannot load a TLS file ({error}): check the --api-* paths") from None
    client = ssl.create_default_context(cadata=own)  # A peer must hold this very certificate.
    client.check_hostname = False
    client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return server, client
