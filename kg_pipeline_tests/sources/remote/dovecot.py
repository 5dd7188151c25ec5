"""A real Dovecot on loopback, and a relay before it that counts downloads and makes faults."""

import base64
import grp
import os
import pwd
import re
import secrets
import shutil
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest

from kg_pipeline_tests.sources.remote.service import Faulty

PASSWORD = "plover-Kettle-4417"
PROGRAM = shutil.which("dovecot", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")
# Every user exists and has this password. All runs as one plain user, so nothing may change its root.
_SETTINGS = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{home}/certificate.pem
ssl_key = <{home}/key.pem
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={home}/mail/%u
}}
namespace inbox {{
  inbox = yes
  separator = .
  mailbox Rubbish {{
    auto = create
    special_use = \\Trash
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def mail(number, text):
    return (
        f"From: Tavi Orlo <tavi@example.com>\r\nTo: desk@example.com\r\nSubject: Note {number}\r\n"
        f"Date: {(number - 1) % 28 + 1} Mar 2026 09:00:00 +0000\r\nMessage-ID: <{number}@example.com>\r\n"
        f"Content-Type: text/plain; charset=utf-8\r\n\r\n{text}\r\n"
    ).encode()


def free_ports(count):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


def _write_certificate(home):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=7))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (home / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (home / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


class Dovecot:
    def __init__(self, home):
        self.home, self.certificate = home, home / "certificate.pem"
        self.port, self.plain_port = free_ports(2)

    def greets(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.plain_port), timeout=20) as connection:
            return connection.recv(4) == b"* OK"
        return False


@contextmanager
def running_dovecot():
    # Not under pytest's folder, which only its owner may enter: Dovecot does not read mail as root.
    with tempfile.TemporaryDirectory(prefix="dovecot-", ignore_cleanup_errors=True) as folder:
        server = Dovecot(home := Path(folder))
        owner = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        group = grp.getgrgid(owner.pw_gid).gr_name
        _write_certificate(home)
        (home / "conf").write_text(_SETTINGS.format(**vars(server), user=owner.pw_name, group=group, password=PASSWORD))
        as_owner = {}
        if not os.geteuid():
            as_owner = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
            for path in (home, *home.iterdir()):
                os.chown(path, owner.pw_uid, owner.pw_gid)
        with subprocess.Popen([PROGRAM, "-F", "-c", home / "conf"], cwd=home, **as_owner) as process:
            try:
                while not server.greets():
                    assert process.poll() is None, "Dovecot did not start. These settings are those of version 2.3."
                    time.sleep(0.02)
                yield server
            finally:
                process.terminate()


class _Relay(socketserver.BaseRequestHandler):
    """IMAP is spoken in turns, so one thread does for both ways."""

    def handle(self):
        service = self.server.service
        if service.has_fault == "outage":
            return
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", service.dovecot.plain_port)) as server,
            client.makefile("rb") as commands,
            server.makefile("rb") as answers,
        ):
            while not (greeting := answers.readline()).endswith(b"ready.\r\n") and greeting:
                pass
            client.sendall(service.edit(greeting))
            is_login = False
            for command in commands:
                service.commands.append(command)
                if refusal := service.refusal(command):
                    client.sendall(command.split()[0] + b" " + refusal + b"\r\n")
                    continue
                if is_login and service.has_fault == "expired":
                    command = base64.b64encode(base64.b64decode(command).replace(PASSWORD.encode(), b"old")) + b"\r\n"
                server.sendall(command)
                answer, last = self._answer(answers)
                is_login = last.startswith(b"+")
                if service.has_fault == "cut short" and answer.startswith(b"* SEARCH"):
                    # At the end of a line, so that only the missing "OK" tells.
                    client.sendall(b" ".join(answer.split(b"\r\n")[0].split()[:3]) + b"\r\n")
                    return
                client.sendall(service.edit(answer))

    def _answer(self, answers):
        parts = []
        while line := answers.readline():
            parts.append(line)
            while literal := re.search(rb"\{(\d+)\}\r\n$", parts[-1]):
                self.server.service.handed_out += b"BODY[" in parts[-1]
                parts += [answers.read(int(literal[1])), answers.readline()]
            if not line.startswith(b"*"):
                break
        return b"".join(parts), line


class Imap(Faulty):
    """A `Service`: the inbox of a new user."""

    secret = PASSWORD
    faults = ("outage", "expired", "limited", "cut short")

    def __init__(self, dovecot, port):
        from imapclient import IMAPClient

        self.dovecot, self.user = dovecot, f"desk-{secrets.token_hex(4)}@example.com"
        self.account = f"imaps://{self.user}@127.0.0.1:{port}"
        self.address = f"{self.account}/INBOX"
        self.environment = {
            "KG_IMAP_PASSWORD": PASSWORD,
            "KG_IMAP_TOKEN": "",
            "KG_IMAP_TOKEN_COMMAND": "",
            "NETRC": os.devnull,
            "SSL_CERT_FILE": str(dovecot.certificate),
        }
        self.handed_out, self.commands, self.uids = 0, [], {}
        self.client = IMAPClient("127.0.0.1", dovecot.plain_port, ssl=False, timeout=60)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.login(self.user, PASSWORD)
        self.client.select_folder("INBOX")

    def append(self, content, flags=(), folder="INBOX"):
        return int(re.search(rb"APPENDUID \d+ (\d+)", self.client.append(folder, content, flags))[1])

    def put(self, number, text):
        # A message cannot change. Mail programs replace it.
        if number in self.uids:
            self.delete(number)
        self.uids[number] = self.append(mail(number, text))

    def delete(self, number):
        uid = self.uids.pop(number)
        self.client.delete_messages([uid])
        self.client.uid_expunge([uid])

    def downloads(self):
        return self.handed_out

    def refusal(self, command):
        """What the relay answers in the server's place, if anything."""
        if self.has_fault == "limited" and b" AUTHENTICATE " in command:
            return b"NO [UNAVAILABLE] Maximum number of connections from user+IP exceeded"
        return None

    def edit(self, answer):
        """What the relay makes of the server's answer."""
        return answer


@contextmanager
def mailbox_at(dovecot):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as relay:
        relay.daemon_threads = True
        relay.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        relay.tls.load_cert_chain(dovecot.certificate, dovecot.home / "key.pem")
        relay.service = Imap(dovecot, relay.server_address[1])
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with relay.service.client:
                yield relay.service
        finally:
            relay.shutdown()


@pytest.fixture(scope="session")
def dovecot():
    if not PROGRAM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Dovecot: .ci/install-debian dovecot-imapd")
    with running_dovecot() as server:
        yield server


@pytest.fixture
def imaps_service(dovecot, monkeypatch):
    with mailbox_at(dovecot) as service:
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        yield service
