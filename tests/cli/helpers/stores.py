"""Stores for tests. Import the fixtures that you use, and `seaweed` with them:

    from stores import seaweed, store  # `store` is both kinds in turn; `directory_store` and `s3_store` are one each

    def test_ls(store):
        store.write("a/key", b"bytes")
        hotfeed("store", "ls", "--store", store.url, env=store.env)

`store.environment("writer")` and `("reader")` hold lesser credentials, which only S3 enforces. After
`proxy = s3_store.add_proxy()`, environments lead through a proxy that adds faults: see s3_proxy.py."""

import contextlib
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest
import s3_client
from conda import conda_program
from s3_proxy import Proxy
from s3_roles import SOURCES, Issuer

import support  # noqa: F401 (it sets the sanitizers' variables)

BUCKET = "profiles"
ACTIONS = {"full": ["Admin", "Read", "Write", "List"], "writer": ["Write"], "reader": ["Read", "List"]}
serial = itertools.count()
CACHE = tempfile.TemporaryDirectory(prefix="hotfeed-cache-")


def clean_environment():
    """Without anything that could lead to another host, or to the user's own credentials and cache."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "HOTFEED_INSTANCE_ROLE", "WEED_", "S3_"))}
    kept = {name: value for name, value in kept.items() if not name.lower().endswith("_proxy")}
    return {**kept, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_CONFIG_FILE": os.devnull, "XDG_CACHE_HOME": CACHE.name}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Seaweed:
    """SeaweedFS in one process, which starts on first use."""

    def __init__(self):
        self.process = self.folder = self.port = None

    def launch(self, program):
        self.folder = Path(tempfile.mkdtemp(prefix="weed-"))
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": s3_client.SECRETS[name]}], "actions": actions}
            for name, actions in ACTIONS.items()
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        options = dict(zip(names, free_ports(len(names))))
        self.port = options["s3.port"]
        options |= {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",  # so that it waits for no election
            "master.volumeSizeLimitMB": 1000,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.iam": "false",
            "s3.port.iceberg": 0,
            "s3.localSocket": self.folder / "s3.sock",
        }
        # The kernel ends it even if pytest is killed.
        command = ["setpriv", "--pdeathsig", "KILL", program, "-logtostderr", "server"]
        command += [f"-{name}={value}" for name, value in options.items()]
        environment = {"PATH": os.environ["PATH"], "HOME": self.folder, "TMPDIR": self.folder, "GOMAXPROCS": "2"}
        environment["WEED_MASTER_VOLUME_GROWTH_COPY_1"] = "1"  # it is slow to add further volumes
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def becomes_ready(self):
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError):
                s3_client.request(self.port, "PUT", f"/{BUCKET}")
                if s3_client.request(self.port, "PUT", f"/{BUCKET}/ready", body=bytes(4096))[0] == 200:
                    return True
            time.sleep(0.05)
        return False

    def start(self):
        if self.process:
            return
        # 4.18 takes one write, and holds the next back until it is 15 seconds old.
        program = conda_program("seaweedfs=4.09", "weed")
        # Another process may take a port between its choice and its use.
        for _ in range(3):
            self.launch(program)
            if self.becomes_ready():
                return
            log = (self.folder / "log").read_text(errors="replace")
            self.stop()
        pytest.fail(f"SeaweedFS did not start:\n{log[-4000:]}")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            shutil.rmtree(self.folder)
        self.process = None


class DirectoryStore:
    kind = "directory"

    def __init__(self, path):
        path.mkdir()
        self.path, self.url = path, str(path)

    def environment(self, identity="full"):
        return clean_environment()

    @property
    def env(self):
        return self.environment()

    def keys(self, prefix=""):
        """Sorted, and without temporary files."""
        paths = [Path(folder, name) for folder, _, names in os.walk(self.path) for name in names]
        keys = [str(path.relative_to(self.path)) for path in paths if not path.name.startswith(".hotfeed-")]
        return sorted(key for key in keys if key.startswith(prefix))

    def read(self, key):
        return (self.path / key).read_bytes()

    def write(self, key, content):
        """As an agent does: the object appears whole, and compaction may remove its folder at any moment."""
        self.path.mkdir(parents=True, exist_ok=True)
        unfinished = self.path / f".hotfeed-{uuid.uuid4().hex}"
        unfinished.write_bytes(content)
        for attempts_left in reversed(range(100)):
            try:
                (self.path / key).parent.mkdir(parents=True, exist_ok=True)
                unfinished.replace(self.path / key)
                return
            except (FileNotFoundError, FileExistsError):
                if not attempts_left:
                    raise

    def delete(self, key):
        (self.path / key).unlink()

    def close(self):
        pass


class S3Store:
    """A prefix of its own in the shared bucket. Its own reads and writes never pass the proxy."""

    kind = "s3"

    def __init__(self, seaweed):
        seaweed.start()
        self.port, self.prefix, self.proxies = seaweed.port, f"test-{next(serial)}/", []
        self.url = f"s3://{BUCKET}/{self.prefix[:-1]}"
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.service_port, self.issuer, self.role = self.port, None, None

    def add_proxy(self, tls=None):
        self.proxies.append(Proxy(self.service_port, tls))
        self.endpoint = self.proxies[-1].endpoint
        return self.proxies[-1]

    def add_issuer(self, folder):
        """From now on only a role's credentials are taken, also through proxies that are added later."""
        gate = self.add_proxy()
        self.service_port = gate.server_address[1]
        self.issuer = gate.issuer = Issuer(folder)
        self.proxies.append(self.issuer)
        return self.issuer

    def use_expiring_role(self, seed, folder):
        """From now on, environments name a source of credentials that last a moment, and at most a few requests."""
        issuer, chance = self.add_issuer(folder), random.Random(f"role {seed}")
        issuer.lifetime, issuer.most_uses = chance.uniform(0.2, 1), lambda: chance.randint(1, 8)
        # However slow the machine, new credentials must be good for something.
        issuer.honours_first_use = True
        self.role = issuer.variables(chance.choice(SOURCES))

    def environment(self, identity="full"):
        """An identity of None gives no credentials."""
        keys = {"AWS_ACCESS_KEY_ID": identity, "AWS_SECRET_ACCESS_KEY": s3_client.SECRETS[identity]} if identity else {}
        return {**clean_environment(), "AWS_ENDPOINT_URL": self.endpoint, **(self.role or keys)}

    @property
    def env(self):
        return self.environment()

    def keys(self, prefix=""):
        return sorted(key[len(self.prefix) :] for key in s3_client.list_keys(self.port, BUCKET, self.prefix + prefix))

    def read(self, key):
        return s3_client.succeed(self.port, "GET", f"/{BUCKET}/{self.prefix}{key}")

    def write(self, key, content):
        s3_client.succeed(self.port, "PUT", f"/{BUCKET}/{self.prefix}{key}", body=content)

    def delete(self, key):
        s3_client.succeed(self.port, "DELETE", f"/{BUCKET}/{self.prefix}{key}")

    def close(self):
        for proxy in self.proxies:
            proxy.stop()


def new_store(kind, seaweed, path):
    """For a test that needs several, or one of a wider scope. Use it in a `with` statement."""
    return contextlib.closing(S3Store(seaweed) if kind == "s3" else DirectoryStore(path))


@pytest.fixture(scope="session")
def seaweed():
    server = Seaweed()
    yield server
    server.stop()


@pytest.fixture(params=["directory", "s3"])
def store(request, seaweed, tmp_path):
    with new_store(request.param, seaweed, tmp_path / "store") as made:
        yield made


@pytest.fixture
def directory_store(tmp_path):
    return DirectoryStore(tmp_path / "store")


@pytest.fixture
def s3_store(seaweed):
    with new_store("s3", seaweed, None) as made:
        yield made
