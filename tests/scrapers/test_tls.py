"""Certificates are verified under every setting."""

import selectors
import socket
import ssl
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from civicflow.errors import CivicflowError, InputError
from tests.scrapers.scripted import ITEMS, Scripted, items

INTERMEDIATE = 'tls.intermediate = "middle.pem"'


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """A root authority, an intermediate, and the certificates that the intermediate gave two sites."""
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, issuer, extension):
        signed = f"-CA {issuer}.pem -CAkey {issuer}.key" if issuer else ""
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext {extension} {signed}"
        files = f"-keyout {name}.key -out {name}.pem"
        subprocess.run([*command.split(), *files.split()], cwd=folder, check=True, capture_output=True)

    make("root", None, "keyUsage=keyCertSign")
    make("middle", "root", "keyUsage=keyCertSign")
    make("site", "middle", "subjectAltName=IP:127.0.0.1")
    make("other", "middle", "subjectAltName=DNS:other.example")
    return folder


@contextmanager
def site(pems, *chain, ciphers=None):
    (pems / "chain").write_bytes(b"".join((pems / f"{name}.pem").read_bytes() for name in chain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pems / "chain", pems / f"{chain[0]}.key")
    if ciphers:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(ciphers)
    server = Scripted()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.pages["/"] = items("a")
    with server:
        yield server.url.replace("http", "https")


@pytest.fixture
def read(gather, pems):
    def read(url, keys="", given="middle"):
        files = {"middle.pem": (pems / f"{given}.pem").read_bytes()}
        return gather(url, ITEMS + keys, files=files).column("name")

    return read


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_only_the_authorities_that_the_machine_names_are_trusted(read, pems, monkeypatch, variable):
    with site(pems, "site", "middle") as url:
        for keys in ("", INTERMEDIATE, "tls.old_ciphers = true"):
            with pytest.raises(CivicflowError, match="certificate is not valid"):
                read(url, keys)
        monkeypatch.setenv(variable, str(pems / "root.pem"))
        assert read(url) == ["a"]


def test_a_source_may_supply_the_intermediate_that_its_site_omits(read, pems, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pems / "root.pem"))
    with site(pems, "site") as url:
        with pytest.raises(CivicflowError, match=r"tls\.intermediate"):
            read(url)
        assert read(url, INTERMEDIATE) == ["a"]
    with site(pems, "other") as url, pytest.raises(CivicflowError, match="mismatch"):
        read(url, INTERMEDIATE)


def test_a_root_cannot_be_passed_off_as_an_intermediate(read, pems):
    with site(pems, "site", "middle") as url, pytest.raises(InputError, match="not an intermediate"):
        read(url, INTERMEDIATE, given="root")


def test_a_proxy_is_asked_for_a_tunnel_and_the_site_is_still_verified(read, pems, server, monkeypatch):
    def tunnel(asked):
        asked.wire.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with (
            socket.create_connection(("127.0.0.1", urlsplit(url).port)) as far,
            selectors.DefaultSelector() as ends,
        ):
            ends.register(far, selectors.EVENT_READ, asked.wire._sock)
            ends.register(asked.wire._sock, selectors.EVENT_READ, far)
            while (ready := ends.select(60)) and (data := ready[0][0].fileobj.recv(9999)):
                ready[0][0].data.sendall(data)

    server.pages |= {"other.example:443": tunnel, "wrong.example:443": tunnel}
    proxy = server.url.replace("//", "//desk:word@")
    for name, value in {"https_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pems / "root.pem"))
    with site(pems, "other", "middle") as url:
        assert read("https://other.example/") == ["a"]
        with pytest.raises(CivicflowError, match="mismatch"):
            read("https://wrong.example/")
    assert {(asked.method, asked.headers["proxy-authorization"]) for asked in server.log} == {
        ("CONNECT", "Basic ZGVzazp3b3Jk")
    }


def test_old_ciphers_are_used_only_when_they_are_allowed(read, pems, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pems / "root.pem"))
    with site(pems, "site", "middle", ciphers="AES128-SHA") as url:
        with pytest.raises(CivicflowError, match=r"tls\.old_ciphers"):
            read(url)
        assert read(url, "tls.old_ciphers = true") == ["a"]
