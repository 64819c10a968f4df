"""A client-credentials endpoint on loopback, and a provider. Their tokens are unsigned."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

SECRET = "s3cret: +/%&"


def unsigned(subject, scope, seconds):
    now = time.time()
    parts = {"alg": "none"}, {"sub": subject, "scope": scope, "iat": now - 1, "exp": now + seconds}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
    return "".join(part.decode().rstrip("=") + "." for part in encoded)


class Provider:
    async def token(self):
        return unsigned("app", "kafka", 60)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        client, secret = map(unquote_plus, login.split(":"))
        if server.is_down or secret != SECRET or form["grant_type"] != ["client_credentials"]:
            server.refusals += 1
            return self.send_error(503 if server.is_down else 401)
        server.tokens.append(unsigned(client, form.get("scope", ["none"])[0], server.seconds))
        grant = {"access_token": server.tokens[-1], "expires_in": server.seconds}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(server.reply or json.dumps(grant).encode())
        return None

    def log_message(self, *_):
        pass


class TokenServer(ThreadingHTTPServer):
    def __init__(self, seconds):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/token"
        self.seconds, self.tokens, self.refusals = seconds, [], 0
        self.is_down, self.reply = False, None

    @contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.shutdown()
