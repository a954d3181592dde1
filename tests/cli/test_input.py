"""Standard input and numbers are never dropped or misread."""

import json
import os

import pytest
import tiny_chat
from program import edit_json, lamina, refused
from running import send, start

SHORT = ("--max-tokens", 6, "--precision", "exact")
TEXT = "Ċa va?\u00a0 \nnext\n"  # In UTF-16 the first letter has the byte of a line end.


@pytest.fixture
def model(tmp_path):
    return tiny_chat.write(tmp_path)


def counts(done):
    return [int(line.split()[0]) for line in done.err.splitlines() if "prompt tokens" in line]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_piped_text_is_the_same_however_it_was_saved(model, encoding, ending):
    def saved(text):
        return ("\ufeff" * (encoding == "utf-16-be") + text.replace("\n", ending)).encode(encoding)

    done = lamina("run", model, "--raw", *SHORT, stdin=saved(TEXT))
    assert done.out == lamina("run", model, "--raw", "--prompt", TEXT, *SHORT).out
    assert counts(done) == [len(TEXT.encode())]
    done = lamina("run", model, *SHORT, stdin=saved(TEXT))
    first, _ = done.out.splitlines()
    turns = [("user", TEXT.split("\n")[0]), ("assistant", first), ("user", "next")]
    assert counts(done) == [len(tiny_chat.prompt_ids(*turns[:1])), len(tiny_chat.prompt_ids(*turns))]
    request = json.dumps({"messages": [{"role": "user", "content": "é"}]}, ensure_ascii=False, indent=1)
    assert "\né<" in lamina("prompt", model, stdin=saved(request)).out


def test_bad_bytes_are_named_by_their_line(model):
    refused("run", model, *SHORT, stdin=b"ok\ncaf\xe9\n", naming=["line 2 of standard input", "UTF-8"])
    refused("run", model, *SHORT, stdin="ab\ncd\n".encode("utf-32"), naming=["standard input", "UTF-8 or UTF-16"])


@pytest.mark.parametrize("command", [["run"], ["run", "--raw"], ["tokenize"], ["prompt"]])
def test_a_read_error_is_not_the_end(model, command):
    refused(*command, model, naming=["cannot read", "standard input"], preexec_fn=lambda: os.close(0))
    folder = lambda: os.dup2(os.open(model, os.O_RDONLY), 0)  # noqa: E731
    refused(*command, model, naming=["standard input", "Is a directory"], preexec_fn=folder)


def test_a_non_blocking_pipe_is_waited_for(model):
    with start("run", model, *SHORT, preexec_fn=lambda: os.set_blocking(0, False)) as process:
        for line in (b"one\n", b"two\n"):
            send(process, line)
            assert len(process.stdout.readline()) == 7
        process.communicate()
    assert process.returncode == 0


def test_a_line_has_a_limit(model):
    endless = lambda: os.dup2(os.open("/dev/zero", os.O_RDONLY), 0)  # noqa: E731
    refused("run", model, naming=["line 1", "16 MiB"], preexec_fn=endless)


def test_text_beside_a_prompt_gets_a_word_and_stays_unread(model):
    command = ("run", model, "--prompt", "x", *SHORT)
    reader, writer = os.pipe()
    with start(*command, stdin=reader) as idle:
        answer, notes = idle.communicate()
    assert (idle.returncode, len(answer)) == (0, 7) and b"standard input" not in notes
    os.write(writer, b"the next line of a script's loop")
    with start(*command, stdin=reader) as process:
        same, notes = process.communicate()
    assert same == answer and notes.count(b"standard input has text") == 1
    os.close(writer)
    assert os.read(reader, 100) == b"the next line of a script's loop"
    os.close(reader)


@pytest.mark.parametrize("text", ["", " ", "x", "1.5", "1,5", "3x", "true", "0x", "1e3", "-1", "9" * 20])
def test_a_malformed_whole_number_is_bad_usage(model, text):
    for flag in ("--max-tokens", "--seed"):
        assert f"{flag}: expected a whole number" in lamina("run", model, flag, text, status=2).err


@pytest.mark.parametrize("text", ["", "0,5", "0.5.", "nan", "inf", "1e-999"])
def test_a_malformed_fraction_is_bad_usage(model, text):
    assert "--temperature: expected a number" in lamina("run", model, "--temperature", text, status=2).err


@pytest.mark.parametrize(("text", "value"), [("010", 10), ("09", 9), ("+3", 3), ("0x10", 16)])
def test_a_leading_zero_is_not_octal(model, text, value):
    assert len(lamina("run", model, "--prompt", "x", "--max-tokens", text).out) == value + 1


def test_too_much_context_or_too_many_threads_get_a_notice(model):
    edit_json(model / "config.json", max_position_embeddings=64)
    command = ("run", model, "--prompt", "x", "--max-tokens", 1)
    assert lamina(*command, "--context", 64, "--threads", 2).err == ""
    assert "made for 64 positions, not 65" in lamina(*command, "--context", 65).err
    threads = 2 * os.cpu_count() + 1
    assert lamina(*command, "--threads", threads).err.count(f"--threads {threads} is far more") == 1
