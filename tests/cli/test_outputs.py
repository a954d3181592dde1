"""An output destroys nothing, and may be a stream."""

import os
import shutil
import subprocess
import threading

import pytest
import tiny_chat
from program import CASES, copy_case, lamina, program, refused
from running import send, shown_on_terminal, start
from safetensors.numpy import load

INPUTS = CASES / "qwen3/inputs.safetensors"


@pytest.fixture
def model(tmp_path):
    return copy_case("qwen3", tmp_path)


def writing(model, output, *flags):
    return ("forward", model, "--inputs", INPUTS, "--outputs", output, *flags)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_file_of_the_model_is_replaced(model, tmp_path):
    (model / "voices").mkdir()
    (model / "voices/voices.json").write_text("{}")
    (tmp_path / "link").symlink_to(model / "model.safetensors")
    os.link(model / "config.json", tmp_path / "twin")
    (tmp_path / "dangling").symlink_to("qwen3/adapter_config.json")
    before = contents(tmp_path)
    names = [
        "qwen3/tokenizer.json",
        "dangling",
        "qwen3/model.safetensors",
        "qwen3/config.json",
        "qwen3/voices/voices.json",
        "link",
        "twin",
    ]
    for name in [*names, "qwen3/voices/../model.safetensors", "qwen3/adapter_model.safetensors"]:
        for command in (writing(model, name), writing(model, "/dev/null", "--trace", name)):
            assert "is a file of the model" in lamina(*command, status=2, cwd=tmp_path).err
    assert "is a file of the model" in lamina(*writing(".", "model.safetensors"), status=2, cwd=model).err
    assert contents(tmp_path) == before


def test_nor_is_a_cached_blob_a_shard_or_an_adapter(model, tmp_path):
    (model / "model.safetensors").rename(tmp_path / "blob")
    (model / "model.safetensors").symlink_to("../blob")
    sharded, adapter = copy_case("mimi", tmp_path), copy_case("llama-peft", tmp_path)
    before = contents(tmp_path)
    for command in [
        writing(model, tmp_path / "blob"),
        writing(sharded, sharded / "model-00002-of-00002.safetensors"),
        writing(sharded, sharded / "model.safetensors"),  # It would be loaded in place of the shards.
        writing(model, adapter / "adapter_config.json", "--adapter", adapter),
    ]:
        assert "is a file of the model" in lamina(*command, status=2).err
    assert contents(tmp_path) == before


def test_earlier_outputs_in_the_models_folder_are_replaced(model):
    command = writing(".", "out.safetensors", "--trace", "trace.safetensors")
    lamina(*command, cwd=model)
    lamina(*command, "--greedy", 2, cwd=model)
    assert "greedy_ids" in load((model / "out.safetensors").read_bytes())


def test_an_input_or_another_output_is_refused_by_any_name(model, tmp_path):
    shutil.copy(INPUTS, tmp_path / "in")
    (tmp_path / "link").symlink_to("in")
    for output, trace in [("./in", "t"), ("o", "link"), ("o", "./o"), ("o", "qwen3/../o"), ("-", "/dev/stdout")]:
        command = ("forward", model, "--inputs", "in", "--outputs", output, "--trace", trace)
        assert "named twice" in lamina(*command, status=2, cwd=tmp_path).err
    assert (tmp_path / "in").read_bytes() == INPUTS.read_bytes()
    lamina(*writing(model, "/dev/null", "--trace", "/dev/null"))


@pytest.mark.parametrize("name", ["keep.wav", "keep.MP3", "keep.m4a"])
def test_tensors_never_get_the_name_of_audio(model, tmp_path, name):
    (tmp_path / name).write_text("a recording")
    assert "names an audio file" in lamina(*writing(model, tmp_path / name), status=2).err
    assert (tmp_path / name).read_text() == "a recording"


def test_a_write_protected_file_stays(model, tmp_path):
    (tmp_path / "out").write_text("mine")
    (tmp_path / "out").chmod(0o444)
    refused(*writing(model, tmp_path / "out"), naming=["out", "write-protected"])
    assert (tmp_path / "out").read_text() == "mine"


def test_a_link_to_nothing_stays_a_link(model, tmp_path):
    (tmp_path / "link").symlink_to("out")
    lamina(*writing(model, tmp_path / "link"))
    assert (tmp_path / "link").is_symlink() and "logits" in load((tmp_path / "out").read_bytes())


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_written_where_it_stands(model, tmp_path, name):
    lamina(*writing(model, tmp_path / "out"))
    expected = (tmp_path / "out").read_bytes()
    assert lamina(*writing(model, name), cwd=tmp_path).stdout == expected
    assert "lm_head" in load(lamina(*writing(model, "/dev/null", "--trace", name)).stdout)
    with open(tmp_path / "log", "w+b", buffering=0) as log:
        log.write(b"before")
        subprocess.run([program(), *writing(model, name)], stdout=log, check=True)
        log.write(b"after")
    assert (tmp_path / "log").read_bytes() == b"before" + expected + b"after"
    assert not (tmp_path / "-").exists()
    assert "it is a terminal" in shown_on_terminal(*writing(model, name), status=2)


def test_a_named_pipe_stays_one(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    lamina(*writing(model, pipe))
    reader.join(60)
    assert pipe.is_fifo() and "logits" in load(received[0])


def test_neither_a_terminal_nor_standard_error_gets_an_output(model):
    assert "it is a terminal" in shown_on_terminal(*writing(model, "/dev/tty"), status=2)
    assert "is also standard error" in lamina(*writing(model, "/dev/stderr"), status=2).err


def test_closed_standard_output_is_an_error(model):
    for command in (writing(model, "-"), ("inspect", model)):
        refused(*command, naming=["cannot write"], preexec_fn=lambda: os.close(1))


@pytest.mark.parametrize("threads", [1, 3])
def test_weights_that_shrink_give_a_message(tmp_path, threads):
    model = tiny_chat.write(tmp_path)
    with start("run", model, "--max-tokens", 2, "--threads", threads) as process:
        send(process, b"one\n")
        assert process.stdout.readline()
        os.truncate(model / "model.safetensors", 100)
        notes = process.communicate(b"two\n")[1].decode()
    assert process.returncode == 1
    assert notes.count("got shorter") == 1
