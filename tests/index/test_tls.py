"""TLS, for indexes and the conda channel.

index/http.py replaces a method of its TLS context, and index/conda_channel.py relies on when rattler reads
SSL_CERT_FILE. Neither is a documented interface, so these tests fail if they change.
"""

import ipaddress
import json
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext
from compatgrid.index.config import CERTIFICATE_VARIABLES, PROXY_VARIABLES, IndexConfig
from compatgrid.index.http import ATTEMPTS, Http
from compatgrid.model.target import Platform
from compatgrid.resolve.runtime import RuntimeSolver

PEM = serialization.Encoding.PEM
BUILD = {"name": "lib", "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
BODIES = {
    "/": b"hello",
    "/channel/noarch/repodata.json": json.dumps({"packages.conda": {"lib-1.0-0.conda": BUILD}}).encode(),
}


def write_certificate(path):
    """Writes a key and a self-signed certificate for loopback into one file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={path.stem}")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    key_text = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(key_text + certificate.public_bytes(PEM))
    return path


class Hello(BaseHTTPRequestHandler):
    """It speaks HTTP/1.0, so each request takes a new connection."""

    def do_HEAD(self):
        self.send_response(200 if self.path in BODIES else 404)
        self.send_header("Content-Length", str(len(BODIES.get(self.path, b""))))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(BODIES.get(self.path, b""))


@pytest.fixture
def certificate(tmp_path):
    return write_certificate(tmp_path / "server.pem")


@pytest.fixture
def url(certificate, monkeypatch):
    for name in PROXY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with HTTPServer(("127.0.0.1", 0), Hello) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/"
        server.shutdown()


def client(bundle):
    return Http(IndexConfig(urls=(), certificates=str(bundle)), RunContext())


def test_the_bundle_is_read_for_the_first_connection_only(url, certificate):
    http = client(certificate)
    assert http.get(url, "a page").content == b"hello"
    certificate.write_text("no longer a certificate")
    assert http.get(url, "a page").content == b"hello"


def test_a_server_that_the_bundle_does_not_vouch_for_is_refused(url, tmp_path):
    http = client(write_certificate(tmp_path / "other.pem"))
    with pytest.raises(HarnessError, match="TLS failed"):
        http.get(url, "a page")


def test_a_handshake_that_is_dropped_is_tried_again_and_blames_no_certificate(certificate, monkeypatch):
    for name in PROXY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(RunContext, "sleep", lambda *_: None)

    def drop_each_connection():
        for _ in range(ATTEMPTS):
            connection, _ = server.accept()
            with connection:
                connection.recv(1 << 16)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drop_each_connection, daemon=True).start()
        with pytest.raises(HarnessError, match=rf"dropped the connection.*\({ATTEMPTS} tries\)"):
            client(certificate).get(f"https://127.0.0.1:{server.getsockname()[1]}/", "a page")


@pytest.fixture
def conda_versions(url, tmp_path, monkeypatch):
    """Lists lib's versions on a channel that only `certificate` vouches for, with these variables set."""
    for name in ("PIP_CERT", *CERTIFICATE_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COMPATGRID_CHANNEL", f"{url}channel")

    def versions(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        with Cache(tmp_path / "cache") as cache:
            return [release.version for release in RuntimeSolver(cache).releases("lib", Platform("x86_64", "2.36"))]

    return versions


@pytest.mark.parametrize("variable", ["PIP_CERT", *CERTIFICATE_VARIABLES])
def test_the_conda_channel_is_trusted_by_the_configured_bundle(conda_versions, certificate, variable):
    assert conda_versions(**{variable: certificate}) == ["1.0"]


def test_a_bundle_for_pip_does_not_displace_the_usual_certificates(conda_versions, certificate, tmp_path):
    assert conda_versions(SSL_CERT_FILE=certificate, PIP_CERT=write_certificate(tmp_path / "other.pem")) == ["1.0"]


def test_a_conda_channel_that_no_bundle_vouches_for_is_refused(conda_versions, tmp_path):
    with pytest.raises(HarnessError, match="certificate"):
        conda_versions(PIP_CERT=write_certificate(tmp_path / "other.pem"))
