"""Object storage on loopback: a real MinIO behind a proxy, and stand-ins for Google's and Azure's services."""

import base64
import hashlib
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

import pytest

from kg_pipeline_tests.sources.remote.dovecot import free_ports
from kg_pipeline_tests.sources.remote.service import Faulty

SECRET = base64.b64encode(b"heron-Lantern-9024-ab").decode()
# With no credentials, the libraries would ask a cloud's metadata address. Google's reads this when it is imported.
NO_METADATA = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
}
os.environ |= NO_METADATA
_OF_THE_USER = ("AWS_", "AZURE_", "GOOGLE_", "GCSFS_", "CLOUDSDK_", "FSSPEC_", "STORAGE_EMULATOR_")


class Request(NamedTuple):
    target: str
    path: str
    query: dict
    headers: dict


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        cloud, url = self.server.cloud, urlsplit(self.path)
        request = Request(self.path, unquote(url.path), dict(parse_qsl(url.query)), self.headers)
        cloud.requests.append(request)
        if cloud.has_fault == "outage":
            self.close_connection = True
            return
        key = cloud.key_of(request)
        kind = cloud.has_fault if cloud.has_fault in cloud.errors else cloud.refused.get(key)
        status, headers, body = cloud.error(kind) if kind else cloud.answer(request, key)
        if key and status < 300:
            cloud.handed_out.append(key)
        body = body if key else cloud.edit(body)
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = cloud.has_fault == "cut short"
        self.wfile.write(body[: len(body) // 2] if self.close_connection else body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that has given up."""


class Cloud(Faulty):
    """A `Service`: the prefix notes/ of a new bucket. The stand-ins give two objects a page."""

    secret = SECRET
    faults = ("outage", "expired", "limited", "cut short")

    def __init__(self):
        self.bucket = f"desk-{secrets.token_hex(4)}"
        self.top = f"{self.scheme}://{self.bucket}"
        self.address = f"{self.top}/notes"
        self.requests, self.handed_out, self.objects = [], [], {}
        self.is_public = False
        self.refused = {}
        """The kind of error that a key gets."""

    @contextmanager
    def serving(self):
        with _Server(("127.0.0.1", 0), _Handler) as server, tempfile.TemporaryDirectory() as home:
            server.cloud, self.url, self.home = self, f"http://127.0.0.1:{server.server_port}", Path(home)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()

    def put(self, number, text):
        self.write(f"notes/{number}.md", f"{text}\n".encode())

    def delete(self, number):
        self.remove(f"notes/{number}.md")

    def downloads(self):
        return len(self.handed_out)

    def edit(self, listing):
        return listing

    def write(self, key, content):
        self.objects[key] = content

    def remove(self, key):
        del self.objects[key]

    def make_public(self):
        self.is_public = True

    def error(self, kind):
        status, code = self.errors[kind]
        body = f"<Error><Code>{code}</Code><Message>No: {SECRET}</Message></Error>"
        return status, {"Content-Type": "application/xml", "x-ms-error-code": code}, body.encode()

    def version(self, key):
        return str(int(hashlib.sha256(self.objects[key]).hexdigest()[:12], 16))

    def page(self, prefix, after):
        keys = sorted(key for key in self.objects if key.startswith(prefix) and key.encode().hex() > after)
        return keys[:2], keys[1].encode().hex() if keys[2:] else ""

    def refusal(self, request, key, version):
        if not self.is_public and "Authorization" not in request.headers:
            return self.error("anonymous")
        if f"/{self.bucket}" not in request.path:
            return self.error("no bucket")
        if key and key not in self.objects:
            return self.error("missing")
        return self.error("changed") if key and version and version != self.version(key) else None


class S3(Cloud):
    scheme, credentials = "s3", ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    errors = {  # noqa: RUF012
        "expired": (400, "ExpiredToken"),
        "limited": (503, "SlowDown"),
        "forbidden": (403, "AccessDenied"),
        "archived": (403, "InvalidObjectState"),
    }

    def __init__(self, minio):
        super().__init__()
        self.port, self.client = minio
        self.client.create_bucket(Bucket=self.bucket)

    def environment(self):
        return {
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_CONFIG_FILE": str(self.home / "config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self.home / "credentials"),
        }

    def write(self, key, content):
        self.client.put_object(Bucket=self.bucket, Key=key, Body=content)

    def remove(self, key):
        self.client.delete_object(Bucket=self.bucket, Key=key)

    def make_public(self):
        arn = f"arn:aws:s3:::{self.bucket}"
        actions = {"Action": ["s3:ListBucket", "s3:GetObject"], "Resource": [arn, f"{arn}/*"]}
        policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", **actions}]}
        self.client.put_bucket_policy(Bucket=self.bucket, Policy=json.dumps(policy))

    def key_of(self, request):
        return request.path[1:].partition("/")[2]

    def answer(self, request, key):
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", request.target, headers=dict(request.headers))
            answer = connection.getresponse()
            kept = {name: answer.headers[name] for name in ("Content-Type", "ETag") if name in answer.headers}
            return answer.status, kept, answer.read()


class Google(Cloud):
    """The JSON API's objects.list and objects.get."""

    scheme, credentials = "gs", ("GOOGLE_APPLICATION_CREDENTIALS",)
    errors = {  # noqa: RUF012
        "expired": (401, "Invalid Credentials"),
        "anonymous": (401, "Anonymous caller does not have access"),
        "limited": (429, "Rate limit exceeded"),
        "forbidden": (403, "Permission denied"),
        "no bucket": (404, "The specified bucket does not exist."),
        "missing": (404, "No such object"),
        "changed": (412, "Precondition failed"),
    }

    def environment(self):
        # A token that is still good, so that Google is not asked for one.
        login = dict.fromkeys(("client_id", "client_secret", "refresh_token", "token"), SECRET)
        (file := self.home / "login.json").write_text(
            json.dumps({"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z", **login})
        )
        return {
            "GOOGLE_APPLICATION_CREDENTIALS": str(file),
            "GOOGLE_CLOUD_PROJECT": "desk",
            "CLOUDSDK_CONFIG": str(self.home),
            "STORAGE_EMULATOR_HOST": self.url,
        }

    def key_of(self, request):
        return request.path.partition("/o/")[2]

    def error(self, kind):
        status, message = self.errors[kind]
        return status, {}, json.dumps({"error": {"code": status, "message": f"{message} {SECRET}"}}).encode()

    def answer(self, request, key):
        if refusal := self.refusal(request, key, request.query.get("ifGenerationMatch")):
            return refusal
        if key:
            return 200, {}, self.objects[key] if request.query.get("alt") == "media" else b"{}"
        keys, token = self.page(request.query.get("prefix", ""), request.query.get("pageToken", ""))
        items = [{"name": key, "generation": self.version(key), "size": str(len(self.objects[key]))} for key in keys]
        page = {"kind": "storage#objects", "items": items, "nextPageToken": token}
        return 200, {}, json.dumps({name: value for name, value in page.items() if value}).encode()


class Azure(Cloud):
    """List Blobs and Get Blob. It checks no signature."""

    scheme, credentials = "az", ()
    errors = {  # noqa: RUF012
        "expired": (403, "AuthenticationFailed"),
        "anonymous": (401, "NoAuthenticationInformation"),
        "limited": (503, "ServerBusy"),
        "forbidden": (403, "AuthorizationPermissionMismatch"),
        "archived": (409, "BlobArchived"),
        "no bucket": (404, "ContainerNotFound"),
        "missing": (404, "BlobNotFound"),
        "changed": (412, "ConditionNotMet"),
    }

    def environment(self):
        return {"AZURE_STORAGE_CONNECTION_STRING": f"AccountName=desk;AccountKey={SECRET};BlobEndpoint={self.url}/desk"}

    def key_of(self, request):
        return "".join(request.path.split("/", 3)[3:])

    def answer(self, request, key):
        if refusal := self.refusal(request, key, request.headers.get("If-Match", "").strip('"')):
            return refusal
        if key:
            size = len(self.objects[key])
            headers = {"Content-Range": f"bytes 0-{size - 1}/{size}", "x-ms-blob-type": "BlockBlob"}
            return 206, headers, self.objects[key]
        keys, token = self.page(request.query.get("prefix", ""), request.query.get("marker", ""))
        blobs = "".join(
            f"<Blob><Name>{escape(key)}</Name><Properties><Etag>{self.version(key)}</Etag><BlobType>BlockBlob"
            f"</BlobType><Content-Length>{len(self.objects[key])}</Content-Length></Properties></Blob>"
            for key in keys
        )
        body = (
            f'<EnumerationResults ServiceEndpoint="{self.url}/desk" ContainerName="{self.bucket}">'
            f"<Blobs>{blobs}</Blobs><NextMarker>{token}</NextMarker></EnumerationResults>"
        )
        return 200, {"Content-Type": "application/xml"}, body.encode()


@contextmanager
def running_minio():
    """Gives its port, and a client that goes past the proxy."""
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    (port,) = free_ports(1)
    own = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    client = Session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id="tester",
        aws_secret_access_key=SECRET,
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )
    with tempfile.TemporaryDirectory(prefix="minio-") as home:
        command = [shutil.which("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}", f"{home}/data"]
        with subprocess.Popen(command, env={**own, "HOME": home}) as process:
            try:
                while True:
                    assert process.poll() is None, "MinIO did not start."
                    with suppress(BotoCoreError, ClientError):
                        client.list_buckets()
                        break
                    time.sleep(0.05)
                yield port, client
            finally:
                process.kill()


@pytest.fixture(scope="session")
def minio():
    if not shutil.which("minio"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run it with .ci/with-minio")
    with running_minio() as server:
        yield server


def _served(cloud, monkeypatch):
    with cloud.serving():
        for name in [name for name in os.environ if name.startswith(_OF_THE_USER)]:
            monkeypatch.delenv(name)
        for name, value in (NO_METADATA | cloud.environment()).items():
            monkeypatch.setenv(name, value)
        yield cloud


@pytest.fixture
def s3_service(minio, monkeypatch):
    yield from _served(S3(minio), monkeypatch)


@pytest.fixture
def gs_service(monkeypatch):
    yield from _served(Google(), monkeypatch)


@pytest.fixture
def az_service(monkeypatch):
    yield from _served(Azure(), monkeypatch)
