"""Faults of the network, the server and the disk; tokens and certificates."""

import ssl
import subprocess
import time

import pytest
from fake_hub import COMMIT, NAME, WEIGHTS, etag_of


def cut_after(count):
    return lambda exchange: setattr(exchange, "cut_after", count)


def ranges(hub):
    return [exchange.asked.get("range") for exchange in hub.requests("GET", WEIGHTS)]


def leave_unfinished(client, hub, content):
    path = client.repo / "blobs" / f"{etag_of(WEIGHTS, hub.files[WEIGHTS])}.incomplete"
    path.parent.mkdir(parents=True)
    path.write_bytes(content)


def test_cuts_are_resumed_for_as_long_as_they_advance(client, hub):
    hub.on("GET", WEIGHTS, cut_after(110_000))
    assert client.content() == hub.files
    assert ranges(hub) == [None, *(f"bytes={110_000 * i}-" for i in range(1, 6))]


def test_a_cancelled_download_is_not_whole_and_the_next_run_resumes(client, hub):
    assert client.error(NAME, "model", "main", "1000") == "foreign: cancelled\n"
    assert not (client.snapshot / WEIGHTS).exists()
    assert f"lacks {WEIGHTS}" in client.error(NAME, "model", COMMIT, HF_HUB_OFFLINE="1")
    (unfinished,) = client.repo.glob("blobs/*.incomplete")
    size = unfinished.stat().st_size
    assert client.content() == hub.files
    assert ranges(hub) == [None, f"bytes={size}-"]


@pytest.mark.parametrize(
    ("status", "headers", "requests"),
    [(200, {}, 1), (206, {"content_range": "bytes 0-599999/600000"}, 2), (416, {}, 2)],
)
def test_a_server_that_does_not_honour_the_range(client, hub, status, headers, requests):
    leave_unfinished(client, hub, hub.files[WEIGHTS][:1000])
    hub.on("GET", WEIGHTS, lambda exchange: exchange.reply(status, hub.files[WEIGHTS], **headers), times=1)
    assert client.content() == hub.files
    assert len(ranges(hub)) == requests


@pytest.mark.parametrize("size", [1000, 600_000, 700_000])
def test_a_damaged_unfinished_file_is_replaced(client, hub, size):
    leave_unfinished(client, hub, bytes(size))
    assert client.content() == hub.files


def test_checksums_around_the_padding_boundaries(client, hub):
    shards = {f"{size}.safetensors": bytes(range(128, 128 + size)) for size in (0, 1, 55, 56, 63, 64, 65, 119, 120)}
    entries = ", ".join(f'"{name}": "{name}"' for name in shards)
    hub.files = shards | {"config.json": b"{}", f"{WEIGHTS}.index.json": f'{{"weight_map": {{{entries}}}}}'.encode()}
    assert client.content() == hub.files


@pytest.mark.parametrize(
    ("body", "etag", "message"),
    [
        (bytes(600_000), "", "expected the SHA-256 checksum"),
        (bytes(600_001), "", "more than the 600000 bytes"),
        (b"<html>", "", "expected 600000 bytes and received 6"),
        (bytes(600_000), '"other"', "changed on the server"),
    ],
    ids=["damaged", "long", "short", "changed"],
)
def test_wrong_content_never_enters_the_snapshot(client, hub, body, etag, message):
    hub.on("GET", WEIGHTS, lambda exchange: exchange.reply(200, body, etag=etag))
    assert message in client.error()
    assert not (client.snapshot / WEIGHTS).exists()


def test_a_server_that_announces_no_size(client, hub):
    hub.on("HEAD", WEIGHTS, lambda exchange: exchange.headers.update({"content-length": ""}))
    assert client.content() == hub.files
    assert client.progress[-1] == f"600000 0 {WEIGHTS}"


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", "is gated"),
        (403, "GatedRepo", "is gated"),
        (401, "", "if it is private, set HF_TOKEN"),
        (403, "", "access is denied"),
        (404, "RepoNotFound", "was not found"),
        (404, "RevisionNotFound", "has no revision main"),
        (404, "", "there is no config.json at revision main"),
    ],
)
def test_refusals_are_explained_and_not_retried(client, hub, status, code, message):
    hub.faults.append(lambda exchange: exchange.reply(status, x_error_code=code))
    error = client.error()
    assert error.startswith(f"HubError: {NAME}") and message in error
    assert len(hub.requests("HEAD", "config.json")) == 1
    assert not client.pauses
    assert not client.repo.exists()


def test_passing_server_errors_are_retried(client, hub):
    hub.on("HEAD", "tokenizer.json", lambda exchange: exchange.reply(503), times=1)
    hub.on("GET", WEIGHTS, lambda exchange: exchange.reply(429, b"slow down", retry_after="1"), times=1)
    assert client.content() == hub.files
    assert client.pauses == [250, 1000]


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"ratelimit": '"resolvers";r=0;t=287'}, 288),
        ({"ratelimit": '"api"; r=7; t=200, "resolvers"; t = 40; r = 0, "pages";r=0;t=3'}, 41),
        ({"ratelimit": '"resolvers";r=9;t=200', "retry_after": "90"}, 90),
        ({"date": "Sun, 06 Nov 1994 08:49:00 GMT", "retry_after": "Sun, 06 Nov 1994 08:49:37 GMT"}, 37),
        ({"ratelimit": '"resolvers";r=9;t=200'}, None),
        ({"ratelimit": "t=-3;r=;,,=", "retry_after": "soon"}, None),
    ],
)
def test_a_rate_limit_is_waited_out(client, hub, method, headers, seconds):
    hub.on(method, WEIGHTS, lambda exchange: exchange.reply(429, **headers), times=1)
    assert client.content() == hub.files
    assert client.pauses == [1000 * seconds if seconds else 250]
    assert [f"waiting {seconds} s" in notice for notice in client.notices] == ([True] if seconds else [])


def test_waits_for_a_rate_limit_are_bounded(client, hub):
    hub.on("HEAD", WEIGHTS, lambda exchange: exchange.reply(429, ratelimit='"resolvers";r=0;t=600'))
    assert "in 4 attempts: too many requests" in client.error()
    assert client.pauses == [601_000] * 3
    hub.on("HEAD", WEIGHTS, lambda exchange: exchange.reply(429, ratelimit=f'"resolvers";r=0;t={2**64 - 1}'))
    assert f"a wait of {2**64 - 1} s; try again then, or set HF_TOKEN" in client.error()
    assert not client.pauses


def test_the_token_can_be_withheld(client, hub):
    client.cache.mkdir(parents=True)
    (client.cache.parent / "token").write_text("stored")
    client.resolve(NAME, "tokenizer", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    client.resolve(HF_HUB_DISABLE_IMPLICIT_TOKEN="TRUE", HF_TOKEN="secret")
    assert {exchange.asked.get("authorization") for exchange in hub.log} == {None}
    hub.faults.append(lambda exchange: exchange.reply(401, x_error_code="GatedRepo"))
    assert "unset HF_HUB_DISABLE_IMPLICIT_TOKEN" in client.error(NAME, "model", "v2", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    client.error(NAME, "model", "v2", HF_HUB_DISABLE_IMPLICIT_TOKEN="0")
    assert hub.log[-1].asked["authorization"] == "Bearer stored"


def test_a_lasting_server_error_is_not_taken_for_absence(client, hub):
    hub.on("HEAD", "generation_config.json", lambda exchange: exchange.reply(500, x_error_message="on fire"))
    assert "generation_config.json in 4 attempts: the server failed (HTTP 500: on fire)" in client.error()
    assert client.pauses == [250, 500, 1000]
    hub.faults.clear()
    assert client.content() == hub.files


def test_an_unreachable_server(client, hub):
    hub.shutdown()
    hub.server_close()
    assert f"cannot reach {hub.url}" in client.error()


@pytest.mark.parametrize(("method", "variable"), [("HEAD", "HF_HUB_ETAG_TIMEOUT"), ("GET", "HF_HUB_DOWNLOAD_TIMEOUT")])
def test_a_silent_server_times_out(client, hub, method, variable):
    hub.on(method, WEIGHTS, lambda _: time.sleep(6), times=1)
    assert client.content(**{variable: "1"}) == hub.files
    assert len(hub.requests(method, WEIGHTS)) == 2


def test_odd_settings(client):
    assert 'HF_HUB_ETAG_TIMEOUT is "soon"' in client.error(HF_HUB_ETAG_TIMEOUT="soon")
    assert "not an http or https URL" in client.error(HF_ENDPOINT="mirror")
    assert "control characters" in client.error(HF_TOKEN="a\nb")
    assert client.resolve(HF_HUB_ETAG_TIMEOUT="1500000000", HF_ENDPOINT=client.env["HF_ENDPOINT"] + "/").is_dir()


@pytest.mark.parametrize("header", ["etag", "x-repo-commit"])
@pytest.mark.parametrize("value", ["../../x", ""])
def test_server_text_does_not_become_a_path(client, hub, header, value):
    hub.faults.append(lambda exchange: exchange.headers.update({header: value}))
    assert "does not answer like a hub" in client.error()
    assert not client.cache.exists()


def test_the_token_stays_with_the_hub(client, hub, serve):
    storage = serve(hub.files)
    storage.faults.append(lambda exchange: exchange.headers.update(etag='"its-own"'))
    storage.on("GET", WEIGHTS, cut_after(1000), times=1)
    etag = etag_of(WEIGHTS, hub.files[WEIGHTS])
    target = f"{storage.url}/{NAME}/resolve/main/{WEIGHTS}"
    for method in ("HEAD", "GET"):
        hub.on(
            method, WEIGHTS, lambda e: e.reply(302, b"x", location=target, x_linked_etag=etag, x_linked_size="600000")
        )
    assert client.content(HF_TOKEN="secret") == hub.files
    assert (client.snapshot / WEIGHTS).resolve().name == etag
    assert {exchange.asked.get("authorization") for exchange in hub.log} == {"Bearer secret"}
    assert [exchange.asked.get("authorization") for exchange in storage.log] == [None, None]
    assert ranges(storage) == [None, "bytes=1000-"]


def test_the_token_file_follows_a_relative_redirect(client, hub):
    client.cache.mkdir(parents=True)
    (client.cache.parent / "token").write_text("stored\n")
    hub.files["moved.json"] = hub.files.pop("config.json")
    for method in ("HEAD", "GET"):
        hub.on(method, "config.json", lambda exchange: exchange.reply(307, b"elsewhere", location="moved.json"))
    assert client.content()["config.json"] == hub.files["moved.json"]
    assert {exchange.asked.get("authorization") for exchange in hub.log} == {"Bearer stored"}


@pytest.mark.parametrize(("location", "message"), [("config.json", "redirects"), ("file:///no/such", "not an http")])
def test_bad_redirects(client, hub, location, message):
    hub.faults.append(lambda exchange: exchange.reply(302, location=location))
    assert message in client.error()


def test_a_file_too_large_for_the_disk_is_not_started(client, hub):
    hub.on("HEAD", WEIGHTS, lambda exchange: exchange.headers.update({"x-linked-size": str(2**62)}))
    assert "not enough disk space" in client.error()
    assert not ranges(hub)


def test_a_failed_write_is_reported_and_resumed(client, hub):
    error = client.error(launcher=["/bin/sh", "-c", 'trap "" XFSZ; ulimit -f 100; exec "$0" "$@"'])
    assert error.startswith("FileError") and "cannot write: File too large" in error
    assert client.content() == hub.files
    assert ranges(hub)[-1] is not None


def test_an_unusable_cache_folder(client):
    (client.home / "file").touch()
    assert client.error(HF_HUB_CACHE="file").startswith(f"FileError: {client.home}/file")


@pytest.fixture
def secure_hub(client, hub, serve):
    (client.home / "trusted").mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out trusted/cert.pem"
    for command in (f"{request} -subj /CN=test -addext subjectAltName=IP:127.0.0.1", "rehash trusted"):
        subprocess.run(["openssl", *command.split()], cwd=client.home, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(client.home / "trusted/cert.pem", client.home / "key.pem")
    server = serve(hub.files, tls)
    client.env["HF_ENDPOINT"] = server.url
    return server


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"])
def test_certificate_variables(client, secure_hub, variable):
    assert client.content(**{variable: "trusted" if "DIR" in variable else "trusted/cert.pem"}) == secure_hub.files


def test_tls_is_not_given_up(client, hub, secure_hub):
    assert "cannot verify the certificate" in client.error()
    assert "SSL_CERT_FILE names absent.pem" in client.error(SSL_CERT_FILE="absent.pem")
    secure_hub.faults.append(lambda exchange: exchange.reply(302, location=hub.url))
    assert "refusing a redirect from https" in client.error(SSL_CERT_DIR="trusted")
    assert not hub.log
