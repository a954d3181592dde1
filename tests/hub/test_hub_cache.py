"""Paths and names, the choice of files, and the cache's layout."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_hub import COMMIT, NAME, WEIGHTS, etag_of


def index_of(*shards):
    return json.dumps({"weight_map": {f"key{i}": shard for i, shard in enumerate(shards)}}).encode()


def test_an_existing_path_wins_over_a_name(client, hub):
    (client.home / NAME).mkdir(parents=True)
    assert client.resolve() == Path(NAME)
    assert not hub.log


@pytest.mark.parametrize(
    "path",
    ["", "llama", "./llama", "../x", "/no/such", "~/x", "a/b/c", "a/b/", "a b/c", "a/model.safetensors", "here/x"],
)
def test_a_missing_path_stays_off_the_network(client, hub, path):
    (client.home / "here").mkdir()
    assert client.error(path).startswith(f'FileError: "{path}": no such file or folder')
    assert not hub.log


def test_layout_and_progress(client, hub):
    assert client.content() == hub.files
    assert client.progress[-1] == f"600000 600000 {WEIGHTS}"
    assert f"0 600000 {WEIGHTS}" in client.progress
    assert (client.repo / "refs/main").read_text() == COMMIT
    assert (client.repo / ".no_exist" / COMMIT / "vocab.json").is_file()
    for name, content in hub.files.items():
        assert os.readlink(client.snapshot / name) == f"../../blobs/{etag_of(name, content)}"


def test_a_whole_snapshot_needs_no_request(client, hub):
    client.resolve()
    hub.log.clear()
    assert client.resolve() == client.resolve(NAME, "tokenizer") == client.resolve(NAME, "model", COMMIT)
    assert not hub.log


def test_a_partial_snapshot_is_completed(client, hub):
    assert set(client.content(NAME, "tokenizer")) == {"config.json", "tokenizer.json"}
    assert f"lacks {WEIGHTS}" in client.error(HF_HUB_OFFLINE="1")
    (client.snapshot / "tokenizer.json").resolve().unlink()
    assert client.content() == hub.files
    assert len(hub.requests("GET", "config.json")) == 1


def test_a_commit_that_is_gone_gives_way_to_the_branch(client, hub):
    client.resolve(NAME, "tokenizer")
    hub.commit = "d1" * 20
    assert client.content() == hub.files
    assert (client.repo / "refs/main").read_text() == hub.commit
    assert len(hub.requests("GET", "tokenizer.json")) == 1


@pytest.mark.parametrize("status", [404, 500])
def test_optional_files_are_tried_once_and_not_required(client, hub, status):
    client.resolve()
    shutil.rmtree(client.repo / ".no_exist")
    (client.snapshot / "generation_config.json").unlink()
    hub.faults.append(lambda exchange: exchange.reply(status))
    assert "generation_config.json" not in client.content()
    hub.faults.clear()
    assert client.content() == hub.files


def test_a_cached_listing_tells_which_files_are_absent(client, hub):
    client.resolve()
    shutil.rmtree(client.repo / ".no_exist")
    (client.repo / "trees").mkdir()
    listing = {"format_version": 1, "files": dict.fromkeys(hub.files, {})}
    (client.repo / f"trees/{COMMIT}.json").write_text(json.dumps(listing))
    hub.log.clear()
    client.resolve()
    assert not hub.log


MAYA3 = {
    "maya3_config.json": b'{"model": {"backbone": "lm"}}',
    "lm/config.json": b"{}",
    "lm/tokenizer.json": b"{}",
    "voices/voices.json": b'{"voices": [{"name": "A", "ecapa": "a.npy", "ref_clips": [{"codes": "a/0.npy"}]}]}',
    "voices/a.npy": b"1",
    "voices/a/0.npy": b"2",
    WEIGHTS: b"3",
}
SHARDED = {"config.json": b"{}", f"{WEIGHTS}.index.json": index_of("a 1.safetensors", "b.safetensors")}
GPTQ = {"config.json": b"{}", "quantize_config.json": b'{"bits": 4, "group_size": 32, "model_file_base_name": "q"}'}


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        ("model", SHARDED | {"a 1.safetensors": b"a", "b.safetensors": b""}),
        ("model", GPTQ | {"q.safetensors": b"q"}),
        ("model", GPTQ | {"gptq_model-4bit-32g.safetensors": b"q"}),
        ("model", {"config.json": b'{"quantization_config": "none"}', "quant_config.json": b"[]", WEIGHTS: b"3"}),
        ("model", MAYA3),
        ("model", {"maya3_config.json": b"{}", "backbone/config.json": b"{}", WEIGHTS: b"3"}),
        ("tokenizer", {name: MAYA3[name] for name in ("maya3_config.json", "lm/tokenizer.json")}),
        ("tokenizer", {"tokenizer.model": b"t", "tokenizer_config.json": b"{}", "chat_template.jinja": b"c"}),
        ("adapter", {"adapter_config.json": b"{}", "adapter_model.safetensors": b"a"}),
    ],
)
def test_the_files_that_are_fetched(client, hub, kind, wanted):
    hub.files = wanted | {"pytorch_model.bin": b"pickle", "stray.safetensors": b"stray"}
    assert client.content(NAME, kind) == wanted


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": b"{}", "pytorch_model.bin": b"pickle"}, "pickled weights"),
        (SHARDED | {"a 1.safetensors": b"a"}, "lacks b.safetensors"),
        (SHARDED | {f"{WEIGHTS}.index.json": index_of("../x.safetensors")}, "refusing the shard name"),
        ({"maya3_config.json": b'{"model": {"backbone": "../x"}}'}, 'model.backbone is "../x"; expected a name inside'),
    ],
)
def test_a_repository_without_usable_files(client, hub, files, message):
    hub.files = files
    assert message in client.error()
    assert not (client.repo / "refs").exists()


def test_revisions(client, hub):
    hub.branch = "refs/pr/1"
    assert client.content(NAME, "model", hub.branch) == hub.files
    assert (client.repo / "refs/refs/pr/1").read_text() == COMMIT
    assert "is not a revision" in client.error(NAME, "model", "../x")


def test_the_cache_variables_in_rising_priority(client):
    places = {"XDG_CACHE_HOME": "huggingface/hub", "HF_HOME": "hub", "HUGGINGFACE_HUB_CACHE": "", "HF_HUB_CACHE": ""}
    for variable, below in places.items():
        client.env[variable] = f"~/{variable}"
        assert client.resolve().parents[2] == client.home / variable / below


def test_offline_mode(client, hub):
    assert "offline mode is on" in client.error(HF_HUB_OFFLINE="true")
    assert not hub.log
    assert client.resolve(HF_HUB_OFFLINE="0") == client.resolve(HF_HUB_OFFLINE="1")


def test_processes_wait_for_the_lock_and_download_once(client, hub):
    lock = client.cache / ".locks" / client.repo.name / f"{etag_of(WEIGHTS, hub.files[WEIGHTS])}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        processes = [client.start() for _ in range(3)]
        for process in processes:
            assert any(WEIGHTS in line for line in process.stdout)
        assert not hub.requests("GET", WEIGHTS)
    for process in processes:
        client.finish(process)
    assert client.content(HF_HUB_OFFLINE="1") == hub.files
    assert sorted(exchange.file for exchange in hub.log if exchange.method == "GET") == sorted(hub.files)


def test_the_cache_is_shared_with_huggingface_hub(client, hub):
    def python(code):
        env = client.env | {"HF_HUB_DISABLE_TELEMETRY": "1"}
        subprocess.run([sys.executable, "-c", f"import huggingface_hub as hf\n{code}"], env=env, check=True)

    python(f"hf.hf_hub_download('{NAME}', '{WEIGHTS}')")
    assert client.content() == hub.files
    assert len(hub.requests("GET", WEIGHTS)) == 1
    python(
        f"hf.hf_hub_download('{NAME}', 'tokenizer.json', local_files_only=True)\n"
        "cache = hf.scan_cache_dir()\n"
        "assert not cache.warnings and [repo.nb_files for repo in cache.repos] == [4]"
    )
