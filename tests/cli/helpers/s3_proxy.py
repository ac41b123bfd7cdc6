"""A proxy on loopback that adds faults to an S3 service."""

import hashlib
import http.client
import random
import re
import socket
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from s3_client import SECRETS, authorization


@dataclass
class Reply:
    """A fault that answers in the service's place: with an S3 error, or else with `body`."""

    status: int
    code: str = ""
    message: str = "A planted fault."
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    after: bool = False  # the request takes effect all the same


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # with lower-case names
    connection: int  # the client's port
    fault: object = None
    body_size: int = 0  # of what arrived
    is_signed_right: bool = False

    @property
    def access_key(self):
        return self.headers.get("authorization", "").partition("Credential=")[2].partition("/")[0]


REPLIES = {
    "500": Reply(500, "InternalError"),
    "500-after": Reply(500, "InternalError", after=True),
    "502": Reply(502, body=b"<html><body>Bad Gateway<br></body></html>"),
    "slow-down": Reply(503, "SlowDown"),
    "error-in-200": Reply(200, "InternalError"),
}
# Also: "stall", which never answers, and None, which is no fault.
FAULTS = [*REPLIES, "cut-before", "cut-after", "cut-body"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_expect_100(self):
        return True

    def signature(self, request, target):
        found = re.search(r"Credential=(\w+)/\d+/([^/]+)/.*SignedHeaders=([^,]+)", request.headers.get("authorization", ""))
        secret = found and (self.server.issuer.secret_of if self.server.issuer else SECRETS.get)(found[1])
        if not secret:
            return None
        signed = {name: request.headers.get(name) for name in found[3].split(";")}
        return authorization(found[1], request.method, target, signed, found[2], secret)

    def forward(self, request, body):
        target, headers = request.target, {**request.headers}
        if self.server.page_size and "list-type=2" in target and request.is_signed_right:
            target += f"&max-keys={self.server.page_size}"
            headers["authorization"] = self.signature(request, target)
        if self.server.issuer:
            del headers["x-amz-security-token"]
            signed = {name: headers[name] for name in ("host", "x-amz-content-sha256", "x-amz-date")}
            headers["authorization"] = authorization("full", request.method, target, signed)
        connection = http.client.HTTPConnection("127.0.0.1", self.server.service_port, timeout=120)
        try:
            connection.request(request.method, target, body, headers)
            reply = connection.getresponse()
            return reply.status, {name.lower(): value for name, value in reply.getheaders()}, reply.read()
        finally:
            connection.close()

    def answer(self, status, headers, body, is_cut=False):
        headers = {"content-length": len(body), "date": self.date_time_string(), **headers}
        headers.pop("transfer-encoding", None)
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value is not None)
        body = b"" if self.command == "HEAD" else body
        whole = f"HTTP/1.1 {status} Reply\r\n{head}\r\n".encode() + body
        self.wfile.write(whole[: len(whole) - len(body) // 2 - 1] if is_cut else whole)
        self.close_connection |= is_cut or headers.get("connection") == "close"

    def judge(self, request):
        if not request.is_signed_right or "x-amz-security-token" not in request.headers["authorization"]:
            return Reply(403, "SignatureDoesNotMatch")
        return self.server.issuer.judge(request.access_key, request.headers["x-amz-security-token"])

    def serve(self):
        headers = {name.lower(): ",".join(self.headers.get_all(name)) for name in self.headers}
        request = Request(self.command, self.path, headers, self.client_address[1])
        fault = self.server.choose_fault(request)
        # Like Amazon's service, refuse before a body that waits for leave to be sent.
        is_early = "expect" in headers and isinstance(fault, Reply) and fault.status >= 300 and not fault.after
        if "expect" in headers and not is_early:
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        size = 0 if is_early else int(headers.get("content-length", 0))
        body = self.rfile.read(size)
        request.body_size = len(body)
        request.is_signed_right = headers.get("authorization", "") == self.signature(request, self.path) and (
            is_early or headers["x-amz-content-sha256"] == hashlib.sha256(body).hexdigest()
        )
        if self.server.issuer and not fault:
            fault = self.judge(request)
        if fault == "stall":
            self.server.stopping.wait()
        is_cut = len(body) < size or fault in ("stall", "cut-before")
        is_planted = isinstance(fault, Reply)
        reply = None if is_cut or (is_planted and not fault.after) else self.forward(request, body)
        if is_cut or fault == "cut-after":
            self.close_connection = True
        elif is_planted:
            error = f' \n<?xml version="1.0"?>\n<Error><Code>{fault.code}</Code><Message>{fault.message}</Message></Error>'
            closing = {"connection": "close"} if is_early else {}
            self.answer(fault.status, {**closing, **fault.headers}, error.encode() if fault.code else fault.body)
        else:
            self.answer(*reply, is_cut=fault == "cut-body")

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.lock, self.stopping = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):
        # The base class would look its own name up.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), (ConnectionError, socket.timeout)):
            super().handle_error(request, client_address)

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class Proxy(LoopbackServer):
    """A request's fault is the next of `script`, or else what `rule(request)` gives: a name in FAULTS, a Reply or None.

    `page_size` shortens the pages of listings. `requests` holds all that came. With an `issuer` (see s3_roles.py) it
    checks a role's credentials, which the service does not know, and passes requests on under others."""

    def __init__(self, service_port, tls=None):
        self.service_port, self.issuer = service_port, None
        self.script, self.rule, self.page_size, self.requests = [], None, None, []
        super().__init__(Handler, tls)

    def seed(self, seed, share, faults=tuple(FAULTS)):
        """From now on this share of the requests fails."""
        chance = random.Random(seed)
        self.rule = lambda _: chance.choice(faults) if chance.random() < share else None

    @property
    def fault_count(self):
        return sum(request.fault is not None for request in self.requests)

    def choose_fault(self, request):
        with self.lock:
            request.fault = self.script.pop(0) if self.script else self.rule and self.rule(request)
            self.requests.append(request)
        return REPLIES.get(request.fault, request.fault) if isinstance(request.fault, str) else request.fault
