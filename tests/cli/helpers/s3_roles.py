"""A mock on loopback of all that gives a role's credentials: STS, a container's endpoint, IMDSv2 and a process."""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

from s3_proxy import LoopbackServer, Reply

SOURCES = ["web identity", "process", "container", "instance"]
ROLE = "arn:aws:iam::123456789012:role/a+b"
SESSION = "InstanceSession/0123456789=="
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"
# The program of credential_process. It prints the body of the mock's answer.
PROCESS = r"""exec 3<>"/dev/tcp/127.0.0.1/$1" && printf 'GET /process HTTP/1.0\r\n\r\n' >&3 || exit
read -r -d '' answer <&3
printf %s "${answer#*$'\r\n\r\n'}"
"""


@dataclass
class Grant:
    source: str
    key: str
    secret: str
    token: str
    expiry: float
    most_uses: float  # after which it expires early, as it does for a host whose clock is behind
    uses: int = 0

    def fields(self, token_name):
        expiration = datetime.fromtimestamp(self.expiry, UTC).isoformat().replace("+00:00", "Z")
        return {"AccessKeyId": self.key, "SecretAccessKey": self.secret, token_name: self.token, "Expiration": expiration}


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def as_sts(self, form):
        wanted = {"Action": "AssumeRoleWithWebIdentity", "Version": "2011-06-15", "RoleArn": ROLE}
        self.server.session_name = form.pop("RoleSessionName", None)
        is_form = self.headers["content-type"].startswith("application/x-www-form-urlencoded")
        if not is_form or not self.server.session_name or form != {**wanted, "WebIdentityToken": self.server.token}:
            error = f"<Code>AccessDenied</Code><Message>Not with {form.get('WebIdentityToken')}</Message>"
            return 403, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>"
        text = "".join(f"<{name}>{value}</{name}>" for name, value in self.server.issue("web identity").fields("SessionToken").items())
        for name in ("Credentials", "AssumeRoleWithWebIdentityResult", "AssumeRoleWithWebIdentityResponse"):
            text = f"<{name}>\n{text}\n</{name}>"
        return 200, text

    def as_instance(self):
        if (self.command, self.path) == ("PUT", "/latest/api/token"):
            return (200, SESSION) if 1 <= int(self.headers["x-aws-ec2-metadata-token-ttl-seconds"]) <= 21600 else (400, "")
        if self.command != "GET" or self.headers["x-aws-ec2-metadata-token"] != SESSION:
            return 401, ""
        if self.path == ROLES_PATH + "a+b":
            return 200, json.dumps({"Code": "Success", **self.server.issue("instance").fields("Token")})
        return (200, "a+b") if self.path == ROLES_PATH else (404, "")

    def answer(self, body):
        if self.command == "POST":
            return self.as_sts(dict(parse_qsl(body)))
        if self.path == "/process":
            return 200, json.dumps({"Version": 1, **self.server.issue("process").fields("SessionToken")})
        if self.path != "/v1/credentials":
            return self.as_instance()
        if self.headers["authorization"] != self.server.token:
            return 401, f"Not with {self.headers['authorization']}"
        return 200, json.dumps(self.server.issue("container").fields("Token"))

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.requests.append(f"{self.command} {self.path}")
        planted = self.server.rule and self.server.rule()
        self.server.failures += bool(planted)
        status, text = (planted.status, planted.body.decode()) if planted else self.answer(body)
        headers = "".join(f"{name}: {value}\r\n" for name, value in (planted.headers if planted else {}).items())
        self.wfile.write(f"HTTP/1.0 {status} Reply\r\n{headers}content-length: {len(text)}\r\n\r\n{text}".encode())

    do_GET = do_PUT = do_POST = do_CONNECT = serve


class Issuer(LoopbackServer):
    """`rule()` may give a Reply to answer with. A Proxy whose `issuer` this is takes only what was issued here."""

    def __init__(self, folder):
        self.folder, self.grants, self.requests, self.rule = folder, [], [], None
        self.lifetime, self.most_uses, self.honours_first_use = 3600, lambda: float("inf"), False
        self.failures = self.expired_answers = 0
        self.session_name = None
        self.rotate_token()
        super().__init__(Handler)

    def rotate_token(self):
        """As the kubelet does with a service account's."""
        self.token = f"Identity+{time.monotonic_ns()}.Secret/="
        (self.folder / "token").write_text(self.token + "\n")

    def issue(self, source):
        with self.lock:
            number = len(self.grants)
            # The secret is longer than a block of SHA-256 for every other one.
            secret = f"RoleSecret/{number}+" + "x" * (number % 2 * 64)
            self.grants.append(Grant(source, f"role{number}", secret, f"RoleToken/{number}+=", time.time() + self.lifetime, self.most_uses()))
            return self.grants[-1]

    def secret_of(self, key):
        return next((grant.secret for grant in self.grants if grant.key == key), None)

    def judge(self, key, token):
        """What S3 answers to a request that is signed right, or None if it may go on."""
        with self.lock:
            grant = next((grant for grant in self.grants if (grant.key, grant.token) == (key, token)), None)
            if not grant:
                return Reply(400, "InvalidToken")
            grant.uses += 1
            is_late = time.time() >= grant.expiry and not (self.honours_first_use and grant.uses == 1)
            if is_late or grant.uses > grant.most_uses:
                self.expired_answers += 1
                return Reply(400, "ExpiredToken", f"{token} has expired.")
        return None

    def variables(self, *sources):
        """Each source's address is this mock's, also for the sources that are not asked for."""
        token, config, script = (str(self.folder / name) for name in ("token", "role-config", "the process"))
        if "process" in sources and not (self.folder / "role-config").exists():
            (self.folder / "the process").write_text(PROCESS)
            (self.folder / "role-config").write_text(f'[default]\ncredential_process = bash "{script}" {self.server_address[1]}\n')
        of_source = {
            "web identity": {"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": ROLE},
            "process": {"AWS_CONFIG_FILE": config},
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.endpoint}/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token,
            },
            "instance": {"HOTFEED_INSTANCE_ROLE": "1"},
        }
        addresses = {"AWS_ENDPOINT_URL_STS": self.endpoint, "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.endpoint}
        return addresses | {name: value for source in sources for name, value in of_source[source].items()}
