"""A small S3 client that shares nothing with hotfeed's, written from the description of Signature Version 4."""

import hashlib
import hmac
import http.client
import time
from urllib.parse import quote, unquote
from xml.etree import ElementTree

REGION = "us-east-1"
# Each identity's access key is its name.
SECRETS = {"full": "FullSecret/0123+456789", "writer": "WriterSecret/0123+456", "reader": "ReaderSecret/0123+456"}


def authorization(identity, method, target, headers, region=REGION, secret=None):
    """The Authorization header of a request. All `headers` are signed, and have lower-case names."""
    path, _, query = target.partition("?")
    pairs = [[quote(unquote(part), safe="") for part in pair.partition("=")[::2]] for pair in query.split("&") if pair]
    names = ";".join(sorted(headers))
    lines = [method, quote(unquote(path)), "&".join("=".join(pair) for pair in sorted(pairs))]
    lines += [f"{name}:{headers[name]}" for name in sorted(headers)] + ["", names, headers["x-amz-content-sha256"]]
    scope = f"{headers['x-amz-date'][:8]}/{region}/s3/aws4_request"
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{secret or SECRETS[identity]}".encode()
    for text in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, text.encode(), "sha256")
    return f"AWS4-HMAC-SHA256 Credential={identity}/{scope}, SignedHeaders={names}, Signature={key.hex()}"


def request(port, method, path, query="", body=b""):
    """Gives the status and the body."""
    target = quote(path) + (f"?{query}" if query else "")
    headers = {
        "host": f"127.0.0.1:{port}",
        "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
        "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
    }
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request(method, target, body, {**headers, "authorization": authorization("full", method, target, headers)})
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def succeed(port, method, path, query="", body=b""):
    status, content = request(port, method, path, query, body)
    assert status < 300, f"{method} {path} gave {status}: {content}"
    return content


def list_keys(port, bucket, prefix):
    keys, more = [], ""
    while True:
        page = ElementTree.fromstring(succeed(port, "GET", f"/{bucket}", f"list-type=2&prefix={quote(prefix, safe='')}{more}"))
        keys += [key.text for key in page.iterfind("{*}Contents/{*}Key")]
        if page.findtext("{*}IsTruncated") != "true":
            return keys
        more = "&continuation-token=" + quote(page.findtext("{*}NextContinuationToken"), safe="")
