"""The far ends of alerts and metrics: a mock sendmail, web server and proxy, and promtool."""

import email
import email.policy
import json
import os
import select
import shutil
import socket
import ssl
import threading
import unittest
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import BUILD, wait_for

PROMTOOL = os.environ.get("PROMTOOL") or shutil.which("promtool")

needs_promtool = unittest.skipUnless(PROMTOOL, "needs promtool")
needs_curl = unittest.skipUnless((BUILD / "libexec/aecron/aecron-notify").exists(), "needs libcurl")

Request = namedtuple("Request", "path headers body status")
Mail = namedtuple("Mail", "args raw message")

SENDMAIL = """#!/bin/sh
mail=$(dirname "$0")/$(date +%s%N)
printf '%s\\n' "$@" >"$mail.args"
cat >"$mail.part" && mv "$mail.part" "$mail.eml"
"""


def at_least(count, fetch):
    """Wait until fetch() gives that many, and return them all."""
    wait_for(lambda: len(fetch()) >= count, f"{count} from {fetch.__name__}")
    return fetch()


class Sendmail:
    def __init__(self, directory):
        directory.mkdir()
        self.path = directory / "sendmail"
        self.path.write_text(SENDMAIL)
        self.path.chmod(0o755)

    def mails(self):
        paths = sorted(self.path.parent.glob("*.eml"))
        return [Mail(path.with_suffix(".args").read_text().splitlines(), path.read_bytes(),
                     email.message_from_bytes(path.read_bytes(), policy=email.policy.default))
                for path in paths]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        first = self.path.split("/")[1]
        status = int(first) if first.isdigit() else self.server.status
        self.server.requests.append(Request(self.path, self.headers, body, status))
        if first == "slow":
            self.server.closing.wait()
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", len(self.server.body))
        self.end_headers()
        self.wfile.write(self.server.body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    """It answers /NNN/... with that status, /slow/... never, and the rest with `status`. Given a
    file with a key and a certificate, it speaks HTTPS."""

    handler = _Handler

    def __init__(self, test, pem=None):
        super().__init__(("127.0.0.1", 0), self.handler)
        self.url = f"{'https' if pem else 'http'}://127.0.0.1:{self.server_port}"
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.status = 200
        self.body = b""
        self.requests = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        for step in (self.server_close, self.shutdown, self.closing.set):
            test.addCleanup(step)

    def accepted(self):
        return [request for request in self.requests if request.status == 200]

    def alerts(self):
        return [json.loads(request.body) for request in self.accepted()]


class _Tunnel(_Handler):
    def do_CONNECT(self):
        status = self.server.status
        self.server.requests.append(Request(self.path, self.headers, b"", status))
        self.send_response(status)
        self.end_headers()
        if status != 200:
            return
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
            peers = {far: self.connection, self.connection: far}
            with suppress(ConnectionError):
                while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                    peers[ready].sendall(data)


class Proxy(WebServer):
    """It answers CONNECT with `status`, and tunnels to that port of loopback only."""

    handler = _Tunnel
