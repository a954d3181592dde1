"""The example server, with the openai package as its client."""

import contextlib
import http.client
import json
import math
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openai
import pytest
import tiny_chat
from program import BIN, edit_json, lamina, needs

PATH = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    needs("LAMINA_TEXT", "LAMINA_HUB", "LAMINA_HTTPLIB_FOUND")
    folder = tiny_chat.write(tmp_path_factory.mktemp("model"))
    edit_json(folder / "config.json", max_position_embeddings=1 << 20)
    return folder


@contextlib.contextmanager
def serving(model, *flags):
    command = [BIN / "example_server", model, "--port", "0", "--precision", "exact", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            direct = openai.DefaultHttpxClient(trust_env=False)
            yield openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=120, http_client=direct)
            assert server.poll() is None
        finally:
            server.kill()


@pytest.fixture(scope="module")
def client(model):
    with serving(model) as connected:
        yield connected


def ask(client, **fields):
    return client.chat.completions.create(**{"model": "tiny", "messages": HELLO, "max_tokens": 12, **fields})


def text_of(client, **fields):
    return ask(client, **fields).choices[0].message.content


def post(client, body, **options):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60)
    connection.request("POST", PATH, body, **options)
    return connection


def test_an_answer_is_the_programs_whole_or_streamed(client, model):
    expected = lamina("run", model, "--prompt", "Hi", "--max-tokens", 12, "--precision", "exact").out.strip()
    whole = ask(client)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (expected, "length")
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (len(tiny_chat.prompt_ids(("user", "Hi"))), 12)
    chunks = list(ask(client, stream=True, messages=[{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]))
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == expected
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "length")
    assert chunks[-1].usage.prompt_tokens_details.cached_tokens == whole.usage.prompt_tokens - 1
    stopped = ask(client, stop=[expected[5:8]]).choices[0]
    assert (stopped.message.content, stopped.finish_reason) == (expected[: expected.index(expected[5:8])], "stop")


def test_many_clients_get_what_each_gets_alone(client):
    def sampled(seed):
        return text_of(client, seed=seed, temperature=5, max_tokens=100, frequency_penalty=0.5)

    alone = [sampled(seed) for seed in range(24)]
    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(sampled, range(24))) == alone
    assert len(set(alone)) == 24


def test_biases_and_log_probabilities(client):
    assert text_of(client, logit_bias={str(ord("!")): 100}, max_tokens=3) == "!!!"
    choice = ask(client, logprobs=True, top_logprobs=3).choices[0]
    assert "".join(entry.token for entry in choice.logprobs.content) == choice.message.content
    cut = ask(client, logprobs=True, stop=choice.message.content[6:9], max_completion_tokens=99).choices[0]
    assert "".join(entry.token for entry in cut.logprobs.content) == cut.message.content
    assert len(text_of(client, max_completion_tokens=2)) == 2
    for entry in choice.logprobs.content:
        assert (len(entry.top_logprobs), entry.top_logprobs[0].logprob) == (3, entry.logprob)
        assert 0.5 < sum(math.exp(other.logprob) for other in entry.top_logprobs) <= 1.0001


def test_response_formats(client):
    words = {"type": "array", "items": {"$ref": "#/$defs/word"}, "minItems": 2, "maxItems": 3}
    schema = {"$defs": {"word": {"type": "string", "maxLength": 4}}, **words}
    wanted = {"type": "json_schema", "json_schema": {"name": "words", "schema": schema}}
    jsonschema.validate(json.loads(text_of(client, response_format=wanted, max_tokens=500, temperature=1)), schema)
    closing = {str(ord("}")): 100}
    assert json.loads(text_of(client, response_format={"type": "json_object"}, logit_bias=closing, max_tokens=99)) == {}


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "king", "content": "a"}]}, "king"),
        ({"messages": [{"role": "user", "content": "a" * 5000}]}, "context is full"),
        ({"temperature": -1}, "temperature"),
        ({"max_tokens": 1.5}, "max_tokens"),
        ({"stop": ["a"] * 17}, "stop"),
        ({"n": 2}, "n: not supported"),
        ({"tools": []}, "tools"),
        ({"logit_bias": {"4294967297": 1}}, "logit_bias"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"pattern": "a"}}}}, "pattern"),
    ],
)
def test_a_bad_request_is_400(client, fields, word):
    with pytest.raises(openai.BadRequestError, match=word):
        ask(client, **fields)


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b'{"a": "\xff"}', b"[" * 100000 + b"]" * 100000], ids=lambda body: body[:4]
)
def test_a_bad_body_is_400(client, body):
    response = post(client, body).getresponse()
    assert response.status == 400
    assert json.load(response)["error"]["message"]


def test_a_large_body_is_413(client):
    assert post(client, b" " * (5 << 20)).getresponse().status == 413
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as raw:
        size = (4 << 20) + 1
        raw.sendall(f"POST {PATH} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{size:x}\r\n".encode() + b" " * size)
        assert raw.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_is_429_until_its_client_leaves(model, stream):
    with serving(model, "--max-requests", "1", "--context", str(1 << 20)) as client:
        endless = post(client, json.dumps({"messages": HELLO, "stream": stream}))
        response = endless.getresponse()
        assert response.status == 200
        with pytest.raises(openai.RateLimitError, match="queue is full"):
            ask(client)
        response.close()
        endless.close()
        for _ in range(600):
            with contextlib.suppress(openai.RateLimitError):
                assert len(text_of(client)) == 12
                return
            time.sleep(0.05)
        pytest.fail("the request went on after its client had left")


def test_a_port_in_use_is_an_error(client, model):
    command = [BIN / "example_server", model, "--port", str(client.base_url.port)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "cannot listen" in done.stderr) == (1, True)
