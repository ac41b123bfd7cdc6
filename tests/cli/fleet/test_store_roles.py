"""A role's credentials, from mocks on loopback. Amazon's own addresses are checked as text, in tests/unit/test_s3.c."""

import errno
import json
import os
import time

import pytest
from agents import TIMER, Agent, service  # noqa: F401
from s3_proxy import Reply
from s3_roles import ROLE, SOURCES, Issuer
from store_driver import drive, failure, keys_of  # noqa: F401
from stores import s3_store, seaweed  # noqa: F401

KEYS = {"AccessKeyId": "a", "SecretAccessKey": "hunter2", "Token": "hunter2", "Expiration": "2999-01-01T00:00:00Z"}


@pytest.fixture
def issuer(s3_store, tmp_path):
    return s3_store.add_issuer(tmp_path)


@pytest.fixture
def start(s3_store, issuer, drive):
    return lambda *sources, **variables: drive(s3_store, None, **issuer.variables(*sources) | variables)


def sleep_until(moment):
    time.sleep(max(0, moment - time.time()))


def profile(folder, text, variable="AWS_CONFIG_FILE"):
    (folder / variable).write_text(f"[default]\n{text}\n")
    return {variable: folder / variable}


@pytest.mark.parametrize("source", SOURCES)
def test_a_role_is_asked_once_and_again_when_its_credentials_have_expired(s3_store, issuer, start, source):
    driver = start(source, AWS_MAX_ATTEMPTS=1)
    assert not issuer.requests
    driver("threads", 8)
    assert [grant.source for grant in issuer.grants] == [source]
    issuer.rotate_token()
    issuer.grants[0].most_uses = 0
    driver.put("a", b"content")
    assert s3_store.read("a") == b"content" and (len(issuer.grants), issuer.expired_answers) == (2, 1)


def test_credentials_are_renewed_before_they_expire(issuer, start):
    drivers = [start(source) for source in SOURCES]
    issuer.lifetime = 4
    for driver in drivers:
        driver.put("a")
    # Time passes only for hotfeed, so that a slow machine cannot fail this.
    first, halfway = list(issuer.grants), time.time() + issuer.lifetime / 2
    for grant in first:
        grant.expiry += 3600
    issuer.lifetime = 3600
    sleep_until(halfway)
    for driver in drivers:
        driver.put("a")
    assert [(grant.source, grant.uses) for grant in issuer.grants] == [(source, 1) for source in SOURCES] * 2


@pytest.mark.parametrize("source", SOURCES)
def test_a_failed_renewal_keeps_valid_credentials_until_they_expire(s3_store, issuer, start, source):
    driver, proxy = start(source, AWS_MAX_ATTEMPTS=1), s3_store.proxies[0]
    driver.put("a")
    issuer.rule, proxy.script = lambda: Reply(500), [Reply(400, "InvalidToken")]
    assert "InvalidToken" in failure(driver.put, "a").text and issuer.failures == 1
    driver("threads", 4)
    assert issuer.failures == 1, "it pauses between attempts to renew"
    issuer.grants[0].most_uses = 0
    refusal = failure(driver.put, "a")
    assert "no credentials from" in refusal.text and refusal.code == errno.ENOKEY
    issuer.rule = None
    driver.put("a")
    assert len(issuer.grants) == 2


def test_a_renewal_that_is_due_may_fail(issuer, start):
    issuer.lifetime = 6
    driver = start("container")
    driver.put("a")
    issuer.rule = lambda: Reply(500)
    sleep_until(time.time() + issuer.lifetime / 2)
    driver.put("b")
    assert issuer.failures == 1 and issuer.grants[0].uses == 2


def test_the_agent_tells_once_of_failing_renewals_while_its_credentials_serve(s3_store, issuer, service, tmp_path):
    env = s3_store.environment(None) | issuer.variables("container")
    with Agent(s3_store, tmp_path, *TIMER, "--no-upload", "--", service, env=env) as agent:
        agent.wait_until(lambda: s3_store.keys("windows/"))
        issuer.rule = lambda: Reply(500)
        for failures in 1, 2:
            s3_store.proxies[0].script = [Reply(400, "InvalidToken")]
            agent.wait_until(lambda: issuer.failures == failures)  # noqa: B023
        agent.wait_until(lambda: "cannot renew the credentials" in agent.log)
        agent.stop()
    assert agent.log.count("cannot renew") == 1 and "answered 500" in agent.log and "serve until" in agent.log


@pytest.mark.parametrize("source", ["web identity", "container", "instance"])
def test_a_busy_source_is_asked_again(issuer, start, source):
    script = [None, Reply(503), Reply(429)]
    issuer.rule = lambda: script.pop() if script else None
    start(source).put("a")
    assert issuer.failures == 2


def test_refusals_do_not_flood_the_source(s3_store, issuer, start):
    driver, proxy = start("web identity"), s3_store.proxies[0]
    proxy.rule = lambda _: Reply(403, "AccessDenied")
    assert failure(driver.get, "a").code == errno.EACCES and len(issuer.grants) == 1
    proxy.rule = lambda _: Reply(403, "InvalidAccessKeyId")
    assert failure(driver.get, "a").code == errno.EACCES and len(issuer.grants) == 2


def test_the_order_is_that_of_amazons_tools(s3_store, issuer, start, tmp_path):
    def chosen(*sources, **variables):
        before = len(issuer.grants)
        start(*sources, **variables).put("a")
        return [grant.source for grant in issuer.grants[before:]]

    def key_that_signed(*sources, **variables):
        assert failure(start(*sources, **variables).put, "a").code == errno.EACCES
        return s3_store.proxies[0].requests[-1].access_key

    for first, source in enumerate(SOURCES):
        assert chosen(*SOURCES[first:]) == [source]
    keys = keys_of("writer").removeprefix("[default]\n")
    in_file = profile(tmp_path, keys, "AWS_SHARED_CREDENTIALS_FILE")
    assert key_that_signed(*SOURCES, AWS_ACCESS_KEY_ID="given", AWS_SECRET_ACCESS_KEY="b") == "given"
    assert chosen(*SOURCES, **in_file) == ["web identity"]
    assert key_that_signed(*SOURCES[1:], **in_file) == "writer"
    assert key_that_signed(*SOURCES[2:], **profile(tmp_path, keys)) == "writer"
    assert chosen(**profile(tmp_path, (tmp_path / "role-config").read_text() + keys)) == ["process"]


def test_a_file_that_is_being_replaced_changes_no_identity(s3_store, issuer, start, tmp_path):
    variables = profile(tmp_path, keys_of("writer"))
    s3_store.proxies[0].issuer = None
    driver = start("container", **variables)
    driver.put("a")
    variables["AWS_CONFIG_FILE"].write_text("")
    driver.put("b")
    assert not issuer.requests


def test_a_web_identity_in_the_profile(issuer, start, tmp_path):
    text = f"web_identity_token_file = {tmp_path}/token\nrole_arn = {ROLE}\nrole_session_name = me@there"
    start(**profile(tmp_path, text)).put("a")
    assert issuer.session_name == "me@there"


def test_a_containers_token_from_the_environment(issuer, start):
    start("container", AWS_CONTAINER_AUTHORIZATION_TOKEN="the file comes first").put("a")
    issuer.token = "Basic abc"
    start("container", AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="", AWS_CONTAINER_AUTHORIZATION_TOKEN=issuer.token).put("a")
    assert len(issuer.grants) == 2


def test_nobody_is_asked_unless_that_is_wanted(issuer, start, tmp_path):
    assert "HOTFEED_INSTANCE_ROLE=1" in failure(start().put, "a").text
    assert "no credentials for S3" in failure(start("instance", AWS_EC2_METADATA_DISABLED="True").put, "a").text
    assert "must be 1 or 0" in failure(lambda: start(HOTFEED_INSTANCE_ROLE="no")).text
    for text in (f"role_arn = {ROLE}\nsource_profile = other", "sso_session = work"):
        assert "export-credentials" in failure(start("container", **profile(tmp_path, text)).put, "a").text
    assert not issuer.requests


def test_an_instance_is_asked_only_with_a_session(issuer, start):
    issuer.rule = lambda: Reply(403)
    assert "answered 403" in failure(start("instance").put, "a").text
    assert issuer.requests == ["PUT /latest/api/token"]


def test_bad_answers_are_explained_without_being_shown(issuer, start):
    driver = start("container")
    for reply, word in (
        (Reply(200, body=b"hunter2"), "not a JSON object"),
        (Reply(200, body=b'["hunter2"]'), "not a JSON object"),
        (Reply(400, body=json.dumps(KEYS).encode()), "answered 400"),
        (Reply(302, headers={"location": f"{issuer.endpoint}/process"}), "answered 302"),
        *((Reply(200, body=json.dumps({**KEYS, name: None}).encode()), "lacks") for name in KEYS),
        (Reply(200, body=json.dumps({**KEYS, "Expiration": "hunter2"}).encode()), "not a time"),
        (Reply(200, body=json.dumps({**KEYS, "Token": "hunter2\r\na: b"}).encode()), "stray character"),
    ):
        issuer.rule, issuer.requests = lambda: reply, []  # noqa: B023
        text = failure(driver.put, "a").text
        assert word in text and "hunter2" not in text and len(issuer.requests) == 1


def test_bad_settings_are_explained_without_being_shown(issuer, start, tmp_path):
    (tmp_path / "other").write_text("hunter2hunter2")
    (tmp_path / "lines").write_text("hunter2\nother: line")
    with_password = issuer.endpoint.replace("//", "//me:hunter2@")
    for source, variables, words in (
        ("web identity", {"AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "other"}, "403 AccessDenied: Not with *****"),
        ("web identity", {"AWS_WEB_IDENTITY_TOKEN_FILE": "hunter2"}, "missing or empty"),
        ("web identity", {"AWS_ROLE_ARN": ""}, "set AWS_ROLE_ARN"),
        ("web identity", {"AWS_ENDPOINT_URL_STS": with_password}, "STS endpoint"),
        ("container", {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "other"}, "answered 401"),
        ("container", {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "lines"}, "line break"),
        ("container", {"AWS_CONTAINER_CREDENTIALS_FULL_URI": with_password}, "may serve credentials"),
    ):
        refusal = failure(start(source, **variables).get, "a")
        assert words in refusal.text and "hunter2" not in refusal.text and refusal.code == errno.ENOKEY


def test_a_failing_process_is_explained_without_being_shown(start, tmp_path, capfd):
    for command, words in (
        ("sh -c 'echo hunter2; echo hunter2 >&2; exit 3'", "sh exited with status 3"),
        ("sh -c 'kill $$' hunter2", "signal 15"),
        ("KEY=hunter2 program", "cannot run KEY"),
        ("echo 'hunter2", "unclosed quote"),
        ("yes hunter2", "printed too much"),
        (f"echo '{json.dumps(KEYS)}'", "Version"),
    ):
        refusal = failure(start(**profile(tmp_path, f"credential_process = {command}")).get, "a")
        assert words in refusal.text and "hunter2" not in refusal.text and refusal.code == errno.ENOKEY
    assert "hunter2" not in capfd.readouterr().err


def test_a_process_may_give_lasting_keys_and_leave_a_daemon(s3_store, start, tmp_path):
    s3_store.proxies[0].issuer = None
    os.mkfifo(tmp_path / "end")
    keys = json.dumps({"Version": 1, "AccessKeyId": "writer", "SecretAccessKey": keys_of("writer").split()[-1]})
    (tmp_path / "script").write_text(f"cd {tmp_path}\necho \"$1\" >>runs\ntimeout 60 cat end &\necho '{keys}'")
    driver = start(**profile(tmp_path, f"credential_process = sh {tmp_path}/script $HOME", "AWS_SHARED_CREDENTIALS_FILE"))
    driver.put("a")
    driver.put("b")
    (tmp_path / "end").write_text("")
    assert (tmp_path / "runs").read_text() == "$HOME\n"


@pytest.mark.parametrize("source", SOURCES)
def test_no_secret_passes_a_proxy(s3_store, issuer, start, tmp_path, source):
    (tmp_path / "proxy").mkdir()
    proxy = Issuer(tmp_path / "proxy")
    s3_store.proxies.append(proxy)
    proxy.rule = lambda: Reply(403)
    proxies = dict.fromkeys(["http_proxy", "https_proxy", "ALL_PROXY"], proxy.endpoint)
    start(source, **proxies).put("a")
    assert not proxy.requests
    if source == "web identity":
        # A tunnel hides the token, and may be the only way to STS.
        encrypted = issuer.endpoint.replace("http", "https")
        failure(start(source, **proxies, AWS_ENDPOINT_URL_STS=encrypted, AWS_MAX_ATTEMPTS=1).put, "a")
        assert proxy.requests == ["CONNECT " + encrypted.removeprefix("https://")]
