"""The store's interface: first what both back ends must do alike, then what only S3 has."""

import errno
import os
import random
import re
import shutil
import ssl
import time
from pathlib import Path

import pytest
import s3_client
from conda import conda_program
from s3_client import SECRETS
from s3_proxy import FAULTS, Reply
from store_driver import drive, failure, keys_of  # noqa: F401
from stores import BUCKET, directory_store, s3_store, seaweed, store  # noqa: F401

from support import run

PART = 8 << 20
LARGE = random.Random(1).randbytes(PART + 1001)
# No backslash: SeaweedFS turns it into a slash.
ODD_NAMES = ["a b", "a+b", "a%20b", "a%", "x=1&y=2", "q?#", "größe\U0001f525", "<&>\"'", "~*(),;:@!$", "\x01", "..."]


@pytest.fixture
def proxy(s3_store):
    made = s3_store.add_proxy()
    yield made
    # SeaweedFS has checked those that reached it. This checks the rest too, and each payload's hash.
    assert all(request.is_signed_right for request in made.requests)


@pytest.mark.parametrize("suffix", ["", "-file"])
def test_objects_come_back(store, drive, suffix):
    driver = drive(store)
    contents = {"empty": b"", "a/b/small": b"\0\xff\r\n", "error": b"<Error><Code>SlowDown</Code></Error>", "large": LARGE}
    for key, content in contents.items():
        driver.put(key, content, "put" + suffix)
        assert store.read(key) == content
        assert driver.get(key, "get" + suffix) == content
    assert driver("list", "") == [[key, len(contents[key])] for key in sorted(contents)]


def test_a_copy_that_cannot_be_written_is_an_error(store, drive):
    store.write("a", b"1")
    assert "copy" in failure(drive(store), "get-file", "a", os.devnull).text


def test_missing_objects(store, drive):
    driver = drive(store)
    assert driver("list", "") == driver("folders", "") == driver("list", "no/such/") == []
    for _ in range(2):
        driver.put("a/b")
    assert driver("list", "") == [["a/b", 1]]
    assert failure(driver.get, "a/c").code == failure(driver.get, "a/c", "get-file").code == errno.ENOENT
    assert driver.file.read_bytes() == b""
    for _ in range(2):
        driver("delete", "a/b")
    assert store.keys() == driver("list", "") == []


def test_listings_keep_to_their_folder(store, drive):
    for key in ("a/1", "a/x/2", "a/x/y/3", "a/x-y/4", "ab/5", "a.b"):
        store.write(key, b"12")
    driver = drive(store)
    assert driver("list", "a/") == [[key, 2] for key in ("a/1", "a/x-y/4", "a/x/2", "a/x/y/3")]
    assert driver("folders", "") == ["a", "ab"]
    assert driver("folders", "a/") == ["x", "x-y"]
    assert drive(store, url=store.url + "/a/x//")("list", "") == [["2", 2], ["y/3", 2]]


def test_odd_keys_stay_as_they_are(store, drive):
    driver = drive(store)
    for name in ODD_NAMES:
        key = f"{name}/{name}"
        driver.put(key, name.encode())
        assert store.read(key) == driver.get(key) == name.encode()
        assert driver("list", f"{name}/") == [[key, len(name.encode())]]
    assert driver("folders", "") == sorted(ODD_NAMES)
    for name in ODD_NAMES:
        driver("delete", f"{name}/{name}")
    assert driver("list", "") == []


def test_keys_cannot_leave_the_store(store, drive):
    driver = drive(store)
    for key in ("", "/a", "a/", "a//b", "../a", "a/./b"):
        assert "cannot be the key" in failure(driver.put, key).text
    assert "cannot be a folder" in failure(driver, "list", "../").text
    assert store.keys() == []


def test_threads_share_a_store(store, drive):
    drive(store)("threads", 24)
    assert store.keys() == sorted(f"threads/{index}" for index in range(24))


def test_a_missing_directory_is_not_an_empty_store(directory_store, drive):
    driver = drive(directory_store)
    shutil.rmtree(directory_store.path)
    assert failure(driver, "list", "").code == failure(driver.get, "a").code == errno.ENXIO


def test_a_missing_bucket_is_not_an_empty_store(s3_store, drive):
    driver = drive(s3_store, url="s3://absent/x")
    assert failure(driver, "list", "").code == failure(driver.get, "a").code == errno.ENXIO


def test_a_whole_bucket_is_a_store(s3_store, drive):
    s3_store.write("a", b"1")
    assert [s3_store.prefix + "a", 1] in drive(s3_store, url=f"s3://{BUCKET}")("list", s3_store.prefix)
    assert s3_store.prefix[:-1] in drive(s3_store, url=f"S3://{BUCKET}/")("folders", "")


def test_listings_go_through_all_pages(s3_store, proxy, drive):
    keys = sorted(f"{name}/k" for name in ODD_NAMES if name.isprintable())
    for key in keys:
        s3_store.write(key, b"")
    proxy.page_size, proxy.script = 2, [None, "cut-body", None, "error-in-200"]
    driver = drive(s3_store)
    assert driver("list", "") == [[key, 0] for key in keys]
    assert len(proxy.requests) >= len(keys) // 2 + 2


def test_signatures_do_not_depend_on_libcurl(s3_store, proxy, drive):
    """Its releases 8.14 to 8.18 would sign a plus in a query as a blank."""
    library = (conda_program("curl=8.14.1", "curl").parents[1] / "lib" / "libcurl.so.4").resolve()
    driver = drive(s3_store, LD_LIBRARY_PATH=library.parent)
    assert str(library) in Path(f"/proc/{driver.process.pid}/maps").read_text()
    keys = sorted(f"{name}/k" for name in ODD_NAMES if name.isprintable())
    for key in keys:
        driver.put(key)
    proxy.page_size = 1
    assert driver("list", "") == [[key, 1] for key in keys]
    assert any(re.search("continuation-token=[^&]*%2B", request.target) for request in proxy.requests)
    for key in keys:
        assert driver("list", key[:-1]) == [[key, 1]] and driver.get(key) == b"x"
    driver.put("a+b/large", LARGE)
    assert s3_store.read("a+b/large") == LARGE


def page(content, truncated="false"):
    return Reply(200, body=f"<ListBucketResult>{content}<IsTruncated>{truncated}</IsTruncated></ListBucketResult>".encode())


def test_folders_go_through_all_pages(s3_store, proxy, drive):
    """With planted pages, since SeaweedFS 4.09 ends a listing of folders after its first."""

    def folders(*names):
        return "".join(f"<CommonPrefixes><Prefix>{s3_store.prefix}{name}/</Prefix></CommonPrefixes>" for name in names)

    proxy.script = [page(folders("", "a") + "<NextContinuationToken>t</NextContinuationToken>", "true"), page(folders("a", "b"))]
    assert drive(s3_store)("folders", "") == ["a", "b"]
    assert "?continuation-token=t&delimiter=%2F&" in proxy.requests[1].target


def test_pages_as_amazon_may_send_them(s3_store, proxy, drive):
    def entries(*keys):
        return "".join(f"<Contents><Key>{s3_store.prefix}{key}</Key><Size>5</Size></Contents>" for key in keys)

    proxy.script = [
        page("<NextContinuationToken>1/a+b=</NextContinuationToken>", "true"),
        page(entries("", "marker/", "a+b%2B") + "<EncodingType>url</EncodingType><NextContinuationToken>2</NextContinuationToken>", "true"),
        page(entries("c+%41&amp;")),
    ]
    assert drive(s3_store)("list", "") == [["a b+", 5], ["c+%41&", 5]]
    assert "?continuation-token=1%2Fa%2Bb%3D&" in proxy.requests[1].target


@pytest.mark.parametrize(
    "reply",
    [
        page("", "true"),
        page("<NextContinuationToken>same</NextContinuationToken>", "true"),
        page("<Contents><Key>elsewhere</Key><Size>1</Size></Contents>"),
        page("<Contents><Size>1</Size></Contents>"),
        Reply(200, body=page("").body[:-1]),
        Reply(200, body=b"<!DOCTYPE a []>" + page("").body),
        Reply(200),
    ],
)
def test_a_broken_listing_is_an_error(s3_store, proxy, drive, reply):
    proxy.rule = lambda _: reply
    assert "cannot list s3://" in failure(drive(s3_store, AWS_MAX_ATTEMPTS=1), "list", "").text


@pytest.mark.parametrize("fault", [*FAULTS, Reply(400, "RequestTimeout"), Reply(429)], ids=str)
def test_each_request_survives_a_fault(s3_store, proxy, drive, fault):
    driver, content = drive(s3_store), LARGE[:100_000]
    proxy.rule = lambda _: fault if len(proxy.requests) % 2 == 0 else None
    driver.put("a", content)
    assert driver.get("a", "get-file") == content
    assert driver("list", "") == [["a", len(content)]]
    driver("delete", "a")
    assert s3_store.keys() == [] and proxy.fault_count == 4


def test_threads_survive_seeded_faults(s3_store, proxy, drive):
    proxy.seed(7, 0.25, [fault for fault in FAULTS if fault != "slow-down"])
    drive(s3_store, AWS_MAX_ATTEMPTS=20)("threads", 40)
    assert len(s3_store.keys()) == 40 and proxy.fault_count >= 15


def test_retries_end_and_heed_retry_after(s3_store, proxy, drive):
    proxy.script = [Reply(503, "SlowDown", headers={"retry-after": 1}), "500", "500"]
    driver, start = drive(s3_store, AWS_MAX_ATTEMPTS=3), time.monotonic()
    assert re.search("500 InternalError.*tried 3 times", failure(driver.put, "a").text, re.S)
    assert time.monotonic() - start >= 1 and len(proxy.requests) == 3


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Reply(301, "PermanentRedirect", headers={"x-amz-bucket-region": "eu-west-1"}), "Set AWS_REGION=eu-west-1"),
        (Reply(400, body=b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>r2</Region></Error>"), "AWS_REGION=r2"),
        (Reply(307, "TemporaryRedirect", headers={"location": "/elsewhere"}), "follows no redirect"),
        (Reply(403, "RequestTimeTooSkewed"), "clock"),
        (Reply(400, "ExpiredToken"), "Renew"),
        (Reply(404, body=b"Not found"), "endpoint is an S3 service"),
    ],
)
def test_a_lasting_refusal_is_explained_at_once(s3_store, proxy, drive, reply, advice):
    proxy.script = [reply]
    refusal = failure(drive(s3_store).get, "a")
    assert advice in refusal.text and refusal.code != errno.ENOENT and len(proxy.requests) == 1


def test_a_web_server_does_not_pass_for_a_bucket(s3_store, proxy, drive):
    proxy.rule = lambda _: Reply(200, body=b"<html>Welcome</html>")
    driver = drive(s3_store, AWS_MAX_ATTEMPTS=1)
    for step in (driver.put, driver.get, lambda key: driver("delete", key)):
        assert "not as S3 does" in failure(step, "a").text


def open_uploads(s3_store):
    return s3_client.succeed(s3_store.port, "GET", f"/{BUCKET}", "uploads=").count(s3_store.prefix.encode())


def test_each_step_of_a_multipart_upload_is_retried(s3_store, proxy, drive):
    proxy.script = ["error-in-200", None, "slow-down", None, "cut-after", None, "error-in-200"]
    drive(s3_store, "writer").put("a", LARGE, "put-file")
    assert s3_store.read("a") == LARGE and open_uploads(s3_store) == 0
    assert [request.body_size for request in proxy.requests if request.method == "PUT"] == [0, PART, 1001, 1001]


@pytest.mark.parametrize(("identity", "uploads"), [("full", 1), ("writer", 2)])
def test_the_reply_to_a_completion_is_lost(s3_store, proxy, drive, identity, uploads):
    proxy.script = [None, None, None, "500-after", Reply(404, "NoSuchUpload")]
    drive(s3_store, identity).put("a", LARGE)
    assert s3_store.read("a") == LARGE
    assert sum(request.target.endswith("?uploads=") for request in proxy.requests) == uploads


def test_a_failed_upload_leaves_nothing(s3_store, proxy, drive):
    seen = []
    proxy.script = [None]
    proxy.rule = lambda request: seen.append(open_uploads(s3_store)) or (Reply(400, "Bad") if request.method == "PUT" else None)
    assert "400 Bad" in failure(drive(s3_store).put, "a", LARGE).text
    assert seen == [1, 1] and open_uploads(s3_store) == 0 and s3_store.keys() == []


def test_lesser_credentials(s3_store, drive):
    writer, reader = drive(s3_store, "writer"), drive(s3_store, "reader")
    writer.put("a")
    assert reader.get("a") == b"x" and reader("list", "") == [["a", 1]]
    refused = [(writer.get, "a"), (writer, "list", ""), (reader.put, "b"), (reader, "delete", "a")]
    refused.append((drive(s3_store, AWS_SECRET_ACCESS_KEY="wrong").get, "a"))
    assert [failure(*step).code for step in refused] == [errno.EACCES] * len(refused)


def test_credentials_rotate(s3_store, proxy, drive, tmp_path):
    file = tmp_path / "credentials"
    driver = drive(s3_store, None, AWS_SHARED_CREDENTIALS_FILE=file)
    assert "no credentials" in failure(driver.put, "a").text and not proxy.requests
    file.write_text(keys_of("reader"))
    assert failure(driver.put, "a").code == errno.EACCES
    file.write_text(keys_of("writer"))
    driver.put("a")
    file.write_text("")  # as in the middle of a rewrite
    driver.put("b")
    # They expire, and are renewed, while a request is on its way.
    proxy.rule = lambda request: (
        file.write_text(keys_of("full")) and Reply(400, "ExpiredToken") if "=writer/" in request.headers["authorization"] else None
    )
    assert driver.get("a") == b"x" and proxy.fault_count == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_profiles_in_the_usual_files(s3_store, proxy, drive, tmp_path, encoding):
    (tmp_path / ".aws").mkdir()
    credentials = keys_of("writer", " ci ") + "# aws_access_key_id = old\n" + keys_of("reader") + keys_of("reader", "ci2")
    config = "[profile  ci] ; ours\nREGION=eu-north-1 # near\ns3 =\n  region = nested\n[default]\nregion = other\n"
    for name, text in (("credentials", credentials), ("config", config)):
        (tmp_path / ".aws" / name).write_text(text, encoding=encoding, newline="\r\n")
    drive(s3_store, None, HOME=tmp_path, AWS_PROFILE="ci", AWS_SHARED_CREDENTIALS_FILE="", AWS_CONFIG_FILE="").put("a")
    assert re.search(r"=writer/\d+/eu-north-1/s3/", proxy.requests[0].headers["authorization"])


def test_variables_come_before_files(s3_store, proxy, drive, tmp_path):
    (tmp_path / "file").write_text(keys_of("reader") + "region = other\naws_session_token = stale\n")
    files = {"AWS_SHARED_CREDENTIALS_FILE": tmp_path / "file", "AWS_CONFIG_FILE": tmp_path / "file"}
    endpoints = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_store.port}", "AWS_ENDPOINT_URL_S3": proxy.endpoint + "/"}
    drive(s3_store, AWS_ACCESS_KEY_ID="full\n", AWS_REGION="r1", AWS_DEFAULT_REGION="r2", **files, **endpoints).put("a")
    assert re.search(r"=full/\d+/r1/s3/", proxy.requests[0].headers["authorization"])
    assert "x-amz-security-token" not in proxy.requests[0].headers


def test_a_session_token_is_signed_and_never_shown(s3_store, proxy, drive):
    token = "Token/" + LARGE[:600].hex()
    proxy.script = [Reply(400, "InvalidToken", f"Neither {SECRETS['full']} nor {token[3:40]} nor {token}")]
    text = failure(drive(s3_store, AWS_SESSION_TOKEN=token).get, "a").text
    assert re.search(r"InvalidToken: Neither \*+ nor \*+ nor \*+\n", text)
    assert proxy.requests[0].headers["x-amz-security-token"] == token
    assert "x-amz-security-token" in proxy.requests[0].headers["authorization"]


def test_bad_settings_are_refused_without_being_shown(s3_store, proxy, drive):
    host = proxy.endpoint.removeprefix("http://")
    for settings, word in (
        ({"url": "s3://key:hunter2@bucket/a"}, "bucket's name"),
        ({"url": "s3://"}, "bucket's name"),
        ({"url": "s3://bucket/a/../b"}, "prefix"),
        ({"AWS_ENDPOINT_URL": f"http://key:hunter2@{host}"}, "endpoint"),
        ({"AWS_ENDPOINT_URL": f"http://{host}?hunter2"}, "endpoint"),
        ({"AWS_ENDPOINT_URL": host}, "endpoint"),
        ({"AWS_REGION": "a:hunter2"}, "region"),
        ({"AWS_MAX_ATTEMPTS": "0"}, "AWS_MAX_ATTEMPTS"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "lacks AWS_SECRET_ACCESS_KEY"),
        ({"AWS_SESSION_TOKEN": "hunter2\r\nother: line"}, "stray character"),
    ):
        text = failure(lambda: drive(s3_store, **settings).get("a")).text
        assert word in text and "hunter2" not in text
    assert not proxy.requests


def test_certificates_are_checked(s3_store, drive, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject, "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    proxy = s3_store.add_proxy(tls)
    assert "AWS_CA_BUNDLE" in failure(drive(s3_store).put, "a").text and not proxy.requests
    drive(s3_store, AWS_CA_BUNDLE=certificate).put("a")
    assert s3_store.read("a") == b"x"
