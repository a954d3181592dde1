"""Paths and names, the choice of files, and the cache's layout."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_hub import COMMIT, LISTING, NAME, WEIGHTS, etag_of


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
    assert any("may not be all" in notice for notice in client.notices) == (status == 500)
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
    "voices/voices.json": b'{"voices": [{"name": "A", "ecapa": "a.npy", "ref_clips": [{"codes": "a/0.npy"}]},'
    b'{"name": "b.npy", "ecapa": "../b.speaker"}]}',
    "b.speaker": b"0",
    "voices/a.npy": b"1",
    "voices/a/0.npy": b"2",
    WEIGHTS: b"3",
}
SHARDED = {"config.json": b"{}", f"{WEIGHTS}.index.json": index_of("a 1.safetensors", "b.safetensors")}
GPTQ = {"config.json": b"{}", "quantize_config.json": b'{"bits": 4, "group_size": 32, "model_file_base_name": "q"}'}
ADAPTER = {"adapter_config.json": b"{}", "adapter_model.safetensors": b"a"}
TEXT = dict.fromkeys(["tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "added_tokens.json"], b"{}")
CONFIGS = {"config.json": b"{}", "generation_config.json": b"{}"}
TEMPLATES = {"chat_template.jinja": b"c"} | {f"additional_chat_templates/{n}.jinja": b"t" for n in ("tool_use", "rag")}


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
        ("tokenizer", {"tokenizer_config.json": b"{}"}),
        ("tokenizer", TEMPLATES),
        ("tokenizer", {"vocab.json": b"{}", "merges.txt": b"m", "chat_template.json": b"{}"}),
        ("tokenizer", dict.fromkeys(["spiece.model", "sentencepiece.bpe.model", "tokenizer_spm_32k_3.model"], b"s")),
        ("tokenizer", {"adapter_config.json": b"{}"}),
        ("adapter", ADAPTER),
        ("adapter", ADAPTER | TEXT | CONFIGS),
        ("adapter", {"adapter_config.json": b"{}", "adapter_model.bin": b"a"}),
        ("model", ADAPTER | TEXT),
        ("model", ADAPTER | TEXT | CONFIGS | {WEIGHTS: b"3"}),
        ("model", CONFIGS | {"adapter_config.json": b"{}", WEIGHTS: b"3"}),
    ],
)
def test_the_files_that_are_fetched(client, hub, kind, wanted):
    hub.files = wanted | {"pytorch_model.bin": b"pickle", "stray.safetensors": b"stray"}
    assert client.content(NAME, kind) == wanted
    hub.log.clear()
    assert client.content(NAME, kind) == wanted
    assert not hub.log


def test_an_adapter_with_a_config_and_no_base_is_a_model(client, hub):
    hub.files = ADAPTER | CONFIGS | TEXT
    assert client.content() == hub.files == client.content(HF_HUB_OFFLINE="1")


def test_weights_that_were_cut_off_do_not_leave_an_adapter_alone(client, hub):
    hub.files |= ADAPTER
    client.error(NAME, "model", COMMIT, "1000")
    assert (client.snapshot / "adapter_model.safetensors").exists()
    assert f"lacks {WEIGHTS}" in client.error(NAME, "model", COMMIT, HF_HUB_OFFLINE="1")
    assert client.content(NAME, "model", COMMIT) == hub.files


def test_a_tokenizer_that_was_cut_off_does_not_leave_a_template_alone(client, hub):
    hub.files = TEXT | {"tokenizer.json": bytes(2000)}
    client.error(NAME, "tokenizer", COMMIT, "1000")
    assert (client.snapshot / "chat_template.jinja").exists()
    assert "lacks a tokenizer" in client.error(NAME, "tokenizer", COMMIT, HF_HUB_OFFLINE="1")


WEIGHTS_BY_PREFERENCE = [
    {WEIGHTS: b"1"},
    {f"{WEIGHTS}.index.json": index_of("model-01.safetensors"), "model-01.safetensors": b"2"},
    {"pytorch_model.bin": b"3"},
    {"pytorch_model.bin.index.json": index_of("a.bin", "b.bin"), "a.bin": b"4", "b.bin": b"5"},
    {"embedding_model.ckpt": b"6"},
    {"last.ckpt": b"7"},
]


@pytest.mark.parametrize("best", range(len(WEIGHTS_BY_PREFERENCE)))
def test_only_the_preferred_weights_are_fetched(client, hub, best):
    hub.files = CONFIGS | {name: data for files in WEIGHTS_BY_PREFERENCE[best:] for name, data in files.items()}
    assert client.content() == CONFIGS | WEIGHTS_BY_PREFERENCE[best] == client.content(HF_HUB_OFFLINE="1")


def test_a_quantised_model_may_name_its_only_file_freely(client, hub):
    wanted = GPTQ | {"mine-4bit.safetensors": b"q"}
    hub.files = wanted | {"pytorch_model.bin": b"pickle", "old/other.safetensors": b"o"}
    assert client.content() == wanted == client.content(HF_HUB_OFFLINE="1")


@pytest.mark.parametrize(
    ("status", "body"),
    [(404, b""), (401, b""), (502, b""), (200, b"<html>"), (200, b'{"siblings": [3, {"rfilename": "../x.jinja"}]}')],
)
def test_a_mirror_need_not_list_files(client, hub, status, body):
    hub.files |= TEMPLATES
    hub.on("GET", LISTING, lambda exchange: exchange.reply(status, body))
    assert hub.files.keys() - client.content().keys() == {"additional_chat_templates/rag.jinja"}


@pytest.mark.parametrize("name", [WEIGHTS, "config.json", "generation_config.json"])
@pytest.mark.parametrize("revision", ["main", COMMIT])
@pytest.mark.parametrize("change", [-5, 5])
def test_a_cached_file_of_the_wrong_size_is_fetched_again(client, hub, name, revision, change):
    client.resolve()
    size = len(hub.files[name])
    os.truncate(client.snapshot / name, size + change)
    fault = f"a damaged {name}, of {size + change} bytes and not {size}"
    assert fault in client.error(NAME, "model", revision, HF_HUB_OFFLINE="1")
    hub.log.clear()
    assert client.content(NAME, "model", revision) == hub.files
    assert client.notices[:-1] == [f"{NAME}: the cache holds {fault}; fetching it again"]
    assert [exchange.file for exchange in hub.log if exchange.method == "GET"] == [name]


@pytest.mark.parametrize("through_link", [True, False])
@pytest.mark.parametrize("sizes_known", [True, False])
def test_each_edit_of_a_cached_file_is_kept_and_told_of(client, hub, through_link, sizes_known):
    client.resolve()
    edits = {}
    for number in range(2):
        if not sizes_known:
            shutil.rmtree(client.repo / ".sizes")
        for name in ("config.json", "tokenizer.json"):
            if not through_link:
                (client.snapshot / name).unlink()
            (client.snapshot / name).write_text(f'{{"edit": {number}, "of": "{name}"}}')
            kept = client.repo / ".replaced" / COMMIT / (name + ".2" * number)
            edits[kept] = (client.snapshot / name).read_text()
        assert client.content() == hub.files
        for kept in list(edits)[-2:]:
            assert sum(f"is moved to {kept};" in notice for notice in client.notices) == 1
    assert {kept: kept.read_text() for kept in edits} == edits


def test_a_cache_that_cannot_be_written_still_serves_what_it_has(client, hub):
    had = client.content()
    for records in (".no_exist", ".sizes"):
        shutil.rmtree(client.repo / records)
    shutil.rmtree(client.cache / ".locks")
    (client.cache / ".locks").touch()  # Permissions would not stop root.
    hub.files["merges.txt"] = b"m"
    assert client.content() == had
    assert len(client.notices) == 1 and "going on without merges.txt" in client.notices[0]
    (client.snapshot / WEIGHTS).unlink()
    assert client.error().startswith("FileError")


def test_a_damaged_file_is_not_used_when_the_hub_fails(client, hub):
    client.resolve()
    os.truncate(client.snapshot / "generation_config.json", 0)
    hub.on("GET", "generation_config.json", lambda exchange: exchange.reply(500))
    assert "cannot fetch generation_config.json" in client.error()
    assert "a damaged generation_config.json" in client.error(HF_HUB_OFFLINE="1")


@pytest.mark.parametrize("name", [WEIGHTS, "config.json"])
def test_the_sizes_of_another_clients_files_are_asked_for_once(client, hub, name):
    client.resolve()
    shutil.rmtree(client.repo / ".sizes")
    os.truncate(client.snapshot / name, 5)
    assert client.content() == hub.files
    assert len(hub.requests("GET", "tokenizer.json")) == 1
    hub.log.clear()
    client.resolve()
    assert not hub.log


def test_a_size_record_of_version_1_is_read(client, hub):
    client.resolve()
    shutil.rmtree(client.repo / ".sizes")
    (client.repo / ".sizes/1" / COMMIT).mkdir(parents=True)
    (client.repo / ".sizes/1" / COMMIT / WEIGHTS).write_text("600001")
    assert "of 600000 bytes and not 600001" in client.error(HF_HUB_OFFLINE="1")


def test_a_cached_listing_tells_the_sizes(client, hub):
    client.resolve()
    shutil.rmtree(client.repo / ".sizes")
    (client.repo / "trees").mkdir()
    listing = {"format_version": 1, "files": {name: {"size": len(data)} for name, data in hub.files.items()}}
    (client.repo / f"trees/{COMMIT}.json").write_text(json.dumps(listing))
    os.truncate(client.snapshot / WEIGHTS, 5)
    assert "of 5 bytes and not 600000" in client.error(HF_HUB_OFFLINE="1")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": b"{}", "a.ckpt": b"a", "b.ckpt": b"b", "model.gguf": b"g"}, "or a single .ckpt file"),
        ({"adapter_config.json": b"{}"}, "lacks adapter_model.safetensors or adapter_model.bin"),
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
