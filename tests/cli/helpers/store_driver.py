"""Calls the store's interface. Import the fixture `drive`."""

import json
import subprocess

import pytest
from s3_client import SECRETS

from support import TOOLS


class Failure(Exception):
    def __init__(self, answer):
        super().__init__(answer["error"])
        self.code, self.text = answer["code"], answer["error"]


class Driver:
    """One open store, in tests/tools/drive_store."""

    def __init__(self, url, environment, scratch):
        self.file = scratch / "content"
        self.process = subprocess.Popen(
            [TOOLS / "drive_store", url], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def answer(self):
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise Failure(answer)
        return answer["value"]

    def __call__(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        return self.answer()

    def put(self, key, content=b"x", verb="put"):
        self.file.write_bytes(content)
        self(verb, key, self.file)

    def get(self, key, verb="get"):
        self.file.write_bytes(b"what was there before")
        self(verb, key, self.file)
        return self.file.read_bytes()


@pytest.fixture
def drive(tmp_path):
    drivers = []

    def start(store, identity="full", url=None, **variables):
        variables = {name: str(value) for name, value in variables.items()}
        drivers.append(Driver(url or store.url, {**store.environment(identity), **variables}, tmp_path))
        drivers[-1].answer()
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.process.communicate()
    assert all(driver.process.returncode == 0 for driver in drivers)


def failure(call, *arguments, **options):
    with pytest.raises(Failure) as caught:
        call(*arguments, **options)
    assert not any(secret in caught.value.text for secret in SECRETS.values())
    return caught.value


def keys_of(identity, section="default"):
    return f"[{section}]\naws_access_key_id = {identity}\naws_secret_access_key = {SECRETS[identity]}\n"
