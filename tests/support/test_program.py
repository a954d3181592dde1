"""The helpers that decide whether a test is skipped."""

import http.server
import threading
from pathlib import Path

import program
import pytest

REFUSAL = "echo 'HubError: org/model was not found' >&2; exit 1"


@pytest.fixture
def download(tmp_path, monkeypatch):
    """Downloads with a shell script for hub_probe, beside a loopback hub that gives every request one status."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setattr(program, "BIN", tmp_path / "bin")

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(self.server.status)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        def outcome(script, status):
            server.status = status
            (program.BIN / "hub_probe").write_text(f"#!/bin/sh\n{script}\n")
            (program.BIN / "hub_probe").chmod(0o755)
            try:
                return program.downloaded("org/model")
            except pytest.skip.Exception:
                return "skipped"
            except AssertionError:
                return "failed"

        yield outcome
        server.shutdown()


@pytest.mark.parametrize(
    ("script", "status", "expected"),
    [
        ("echo 1 1 config.json; echo folder", 200, Path("folder")),
        ("echo 'HubError: org/model: cannot reach the hub' >&2; exit 1", 200, "skipped"),
        (REFUSAL, 404, "skipped"),
        (REFUSAL, 200, "failed"),
        ("kill -KILL $$", 404, "failed"),
        ("echo 'HubError: cannot reach the hub' >&2; exit 99", 404, "failed"),
        ("echo 'foreign: timed out' >&2; exit 1", 404, "failed"),
    ],
)
def test_a_download_skips_only_for_the_network_or_the_hub(download, script, status, expected):
    assert download(script, status) == expected


def test_only_what_was_configured_counts_as_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(program, "BIN", tmp_path / "bin")
    assert program.setting("A") is None
    (tmp_path / "CMakeCache.txt").write_text("A:BOOL=ON\nB:BOOL=off\nC:PATH=C-NOTFOUND\nD:PATH=/include\n")
    assert [program.setting(name) for name in "ABCDE"] == [True, False, False, True, None]
