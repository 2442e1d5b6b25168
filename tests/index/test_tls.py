"""index/http.py replaces a method of its TLS context, so that the CA bundle is read once. These tests watch that."""

import ipaddress
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext
from compatgrid.index.config import PROXY_VARIABLES, IndexConfig
from compatgrid.index.http import ATTEMPTS, Http

PEM = serialization.Encoding.PEM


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

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write(b"hello")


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
