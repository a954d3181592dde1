"""The commands on a model by name: it equals its folder, and is refused before its weights are downloaded."""

import json
import re
import shutil

import pytest
import sentence_model
import tiny_chat
import tiny_whisper
import torch_files
from fake_hub import COMMIT, NAME, WEIGHTS
from program import BIN, CASES, ROOT, copy_case, edit_json, lamina, needs
from release import byte_tokenizer, edit_config, write_codec, write_release
from safetensors.numpy import load_file
from speech_files import noise, write_wav

WEIGHT_FILE = re.compile(r"\.(safetensors|bin|ckpt)")
FILE_LITERAL = re.compile(r'"(?:[\w.-]*/)*([A-Za-z][\w.-]*\.(?:json|jinja|model|txt|yaml|bin|ckpt|safetensors))"')
TENSOR_KEY = re.compile(r"model\.model$")  # As in PEFT's "base_model.model".


@pytest.fixture(autouse=True)
def components():
    needs("LAMINA_HUB", "LAMINA_TEXT", "LAMINA_AUDIO")


def publish(hub, folder):
    hub.files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(client, *args, env=None, **options):
    return lamina(*args, env=client.env | (env or {}), cwd=client.home, **options)


def weights_fetched(hub):
    return [exchange.file for exchange in hub.log if exchange.method == "GET" and WEIGHT_FILE.search(exchange.file)]


def names_asked_for(client, hub, kind="model"):
    """Whatever a download of the hub's files asks for, now and if the weights that it prefers were not there."""
    whole = hub.files
    bare = {name: content for name, content in whole.items() if not WEIGHT_FILE.search(name)}
    client.resolve(NAME, kind, HF_HUB_CACHE="whole")
    if kind == "model":
        for cache, hub.files in {"bare": bare, "adapted": bare | {"adapter_config.json": b"{}"}}.items():
            assert "lacks" in client.error(HF_HUB_CACHE=cache)
    hub.files = whole
    return {exchange.file for exchange in hub.log if exchange.method == "HEAD"}


def with_tokenizer(folder, size=None):
    """Bytes and control tokens, or only the first `size` bytes."""
    tokenizer = byte_tokenizer()
    if size:
        tokenizer["added_tokens"] = []
        vocabulary = tokenizer["model"]["vocab"]
        tokenizer["model"]["vocab"] = {token: at for token, at in vocabulary.items() if at < size}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def chat_model(scratch):
    (scratch / "chat").mkdir()
    return tiny_chat.write(scratch / "chat")


def ctc_model(scratch):
    """As transformers 5 saves one: only processor_config.json says that samples are normalised, and at which rate."""
    folder = copy_case("wav2vec2-ctc", scratch)
    letters = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    (folder / "vocab.json").write_text(json.dumps({letter: at for at, letter in enumerate(letters)}))
    (folder / "processor_config.json").write_text('{"feature_extractor": {"sampling_rate": 8000}}')
    return folder


def speaking_model(scratch):
    folder = write_release(scratch / "release")
    edit_config(folder, "audio", codec=str(write_codec(scratch / "codec")))
    return folder


def speaker_encoder(scratch):
    folder = copy_case("ecapa", scratch)
    (folder / "config.json").write_text('{"speechbrain_interface": "SpeakerRecognition"}')
    (folder / "classifier.ckpt").write_text("not this")
    return folder


def adapted_model(scratch):
    folder = copy_case("llama-peft", scratch)
    return shutil.copytree(folder / "adapter", folder, dirs_exist_ok=True)


def pickled_model(scratch):
    folder = chat_model(scratch)
    torch_files.save(folder / "pytorch_model.bin", load_file(folder / WEIGHTS))
    (folder / WEIGHTS).unlink()
    return folder


def model_that_names_its_weights(scratch):
    folder = chat_model(scratch)
    (folder / WEIGHTS).rename(folder / "tuned.safetensors")
    shutil.copy(CASES / "qwen3" / WEIGHTS, folder)
    edit_json(folder / "config.json", transformers_weights="tuned.safetensors")
    return folder


def case(name, tokens=None):
    return lambda scratch: with_tokenizer(copy_case(name, scratch), tokens) if tokens else copy_case(name, scratch)


def forward(name):
    return ["forward", "MODEL", "--inputs", CASES / name / "inputs.safetensors", "--outputs", "out.bin"]


FORWARD_CASES = ["llama3", "mistral", "qwen2", "qwen3", "chatglm-gptq4-actorder", "wavlm-base"]
FORWARD_CASES += ["glm4", "phi3", "gemma2", "gemma3", "mixtral", "qwen3-moe", "deepseek-v3"]
JOBS = {
    **{name: (case(name), forward(name)) for name in FORWARD_CASES},
    "adapter": (adapted_model, forward("llama-peft")),
    "run": (chat_model, ["run", "MODEL", "--prompt", "Hi", "--max-tokens", 8, "--seed", 1]),
    "tokenize": (chat_model, ["tokenize", "MODEL"]),
    "inspect": (case("qwen3"), ["inspect", "MODEL"]),
    "wav2vec2": (ctc_model, ["listen", "MODEL", "clip.wav"]),
    "speechllm": (case("speechllm", 96), ["listen", "MODEL", "clip.wav", "--max-tokens", 4, "--json"]),
    "whisper": (tiny_whisper.write, ["listen", "MODEL", "clip.wav", "--json"]),
    "bert": (sentence_model.write, ["embed", "MODEL"]),
    "ecapa": (speaker_encoder, forward("ecapa")),
    "mimi": (case("mimi"), ["codec", "encode", "MODEL", "clip.wav", "-o", "-"]),
    "moshi": (case("moshi", 96), ["talk", "MODEL", "clip.wav", "-o", "out.wav", "--seed", 1]),
    "maya3": (
        speaking_model,
        ["speak", "MODEL", "--text", "Hi", "--voice", "clone", "--context", 38, "--seed", 1, "-o", "-"],
    ),
}


def result_of(client, job, model, *flags, **options):
    write_wav(client.home / "clip.wav", noise(6000))
    done = run(client, *(model if word == "MODEL" else word for word in JOBS[job][1]), *flags, stdin="Hi", **options)
    written = b""
    for path in client.home.glob("out.*"):
        written += path.read_bytes()
        path.unlink()
    return done.stdout + written if done.returncode == 0 else done.err


@pytest.mark.parametrize("job", JOBS)
def test_a_model_by_name_equals_its_folder(client, hub, tmp_path, job):
    folder = JOBS[job][0](tmp_path)
    spy = {"LD_PRELOAD": str(BIN.resolve() / "path_spy.so"), "LAMINA_SPY_LOG": str(tmp_path / "spy.log")}
    expected = result_of(client, job, folder, env=spy)
    publish(hub, folder)
    hub.branch = "v2"
    assert expected.strip() and result_of(client, job, NAME, "--revision", "v2") == expected

    hub.branch = "main"
    asked = names_asked_for(client, hub, "tokenizer" if job == "tokenize" else "model")
    paths = (tmp_path / "spy.log").read_text().splitlines()
    looked_at = {path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")}
    assert looked_at & hub.files.keys() and looked_at - hub.files.keys(), "the spy must see files, and absent ones too"
    folders = {name.rpartition("/")[0] for name in asked}
    assert looked_at - asked - folders == set(), "a download would leave these behind"


@pytest.mark.parametrize(
    ("write", "weights"), [(pickled_model, "pytorch_model.bin"), (model_that_names_its_weights, "tuned.safetensors")]
)
def test_the_weights_that_the_loader_picks_are_fetched_and_no_others(client, hub, tmp_path, write, weights):
    folder = write(tmp_path)
    publish(hub, folder)
    assert result_of(client, "run", NAME) == result_of(client, "run", folder)
    assert weights_fetched(hub) == [weights]


def test_every_family_is_among_those_jobs(client, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "none"}')
    known = re.search("knows the families ([^;\n]*)", run(client, "inspect", tmp_path, status=1).err)[1].split(", ")
    assert [family for family in known if not any(job.replace("-", "_").startswith(family) for job in JOBS)] == []


def test_every_file_that_the_library_names_is_fetched(client, hub, tmp_path):
    """This finds also the files that a loader turns to only when others are absent."""
    library = ROOT / "include/lamina"
    sources = [path for path in library.rglob("*.[hi]pp") if library / "hub" not in path.parents]
    named = {name for path in sources for name in FILE_LITERAL.findall(path.read_text()) if not TENSOR_KEY.search(name)}
    assert {"processor_config.json", "voices.json", "tokenizer.model"} <= named
    publish(hub, write_release(tmp_path / "release"))
    hub.files["modules.json"] = b"[]"
    asked = {name.rpartition("/")[2] for name in names_asked_for(client, hub)}
    assert named - asked == set(), "add these to include/lamina/hub/detail/file_names.hpp"


@pytest.mark.parametrize("job", [job for job in JOBS if job not in (*FORWARD_CASES[1:], "tokenize", "ecapa")])
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model_type": "gemma9", "architectures": [], "llm_model_name": None}, "gemma9"),
        (
            {
                "num_hidden_layers": -1,
                "encoder_layers": -1,
                "llm_dim": 7,
                "audio_encoder_config": {"model_type": "dac"},
            },
            "config.json: ",
        ),
        ({"quantization_config": {"quant_method": "hqq"}}, "hqq"),
    ],
    ids=["family", "config", "quantisation"],
)
def test_an_unsupported_model_is_refused_before_its_weights(client, hub, tmp_path, job, fields, message):
    folder = JOBS[job][0](tmp_path)
    if job == "maya3" and "quantization_config" in fields:
        (folder / "config.json").write_text("{}")
    elif job == "maya3":
        folder /= "backbone"
    if job == "mimi":
        fields = {name: value for name, value in fields.items() if name != "audio_encoder_config"}
    edit_json(folder / "config.json", **fields)
    folder = folder.parent if folder.name == "backbone" else folder
    publish(hub, folder)
    error = result_of(client, job, NAME, status=1)
    assert message in error
    assert error.replace(str(client.snapshot), str(folder)) == result_of(client, job, folder, status=1)
    assert not weights_fetched(hub) and not hub.requests("GET", "tokenizer.json")


@pytest.mark.parametrize(
    ("job", "other", "message"),
    [
        ("run", "mimi", "mimi is not a text model"),
        ("wav2vec2", "qwen3", "qwen3 is not a model that listens"),
        ("mimi", "llama3", "llama is not a codec"),
        ("moshi", "mimi", "mimi is not a model that talks"),
        ("maya3", "moshi", "moshi is not a text-to-speech model"),
    ],
)
def test_a_model_of_another_kind_is_refused_before_its_weights(client, hub, job, other, message):
    publish(hub, CASES / other)
    assert message in result_of(client, job, NAME, status=1)
    assert not weights_fetched(hub)


def test_bench_and_a_named_codec_check_the_config_too(client, hub, tmp_path):
    hub.files["config.json"] = b'{"model_type": "gemma9"}'
    assert "gemma9" in run(client, "bench", NAME, status=1).err
    assert "gemma9" in result_of(client, "maya3", speaking_model(tmp_path), "--codec", NAME, status=1)
    assert not weights_fetched(hub)


def test_the_codec_in_moshi_does_not_depend_on_the_rest_of_its_config(client, hub, tmp_path):
    folder = copy_case("moshi", tmp_path)
    edit_json(folder / "config.json", num_hidden_layers=-1)
    publish(hub, folder)
    assert result_of(client, "mimi", NAME) == result_of(client, "mimi", folder)


@pytest.mark.parametrize("config", [{}, {"config.json": b'{"model_type": "gemma9"}'}])
def test_an_adapter_alone_is_not_checked_as_a_model(client, hub, config):
    publish(hub, CASES / "llama-peft/adapter")
    hub.files |= config | {"adapter_config.json": b'{"peft_type": "LORA", "base_model_name_or_path": "./absent"}'}
    run(client, "inspect", NAME, status=1)
    assert weights_fetched(hub) == ["adapter_model.safetensors"]


def adapter_of_name(scratch):
    adapter = shutil.copytree(CASES / "llama-peft/adapter", scratch / "adapter")
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=NAME)
    return adapter


@pytest.mark.parametrize("job", ["run", "inspect", "llama3", "wav2vec2", "mimi", "moshi", "maya3"])
def test_an_adapters_unsupported_base_is_refused_before_its_weights(client, hub, tmp_path, job):
    hub.files["config.json"] = b'{"model_type": "gemma9"}'
    error = result_of(client, job, adapter_of_name(tmp_path), status=1)
    assert "gemma9" in error and "knows the families" in error
    assert not weights_fetched(hub)


def test_an_adapters_base_is_fetched_by_name(client, hub, tmp_path):
    expected = result_of(client, "adapter", CASES / "llama-peft", "--adapter", CASES / "llama-peft/adapter")
    publish(hub, CASES / "llama-peft")
    assert result_of(client, "adapter", adapter_of_name(tmp_path)) == expected


@pytest.mark.parametrize("job", ["run", "tokenize", "inspect", "llama3", "wav2vec2", "mimi", "moshi", "maya3"])
def test_a_revision_does_not_go_with_a_folder(client, hub, job):
    assert "--revision is for a hub name" in result_of(client, job, CASES / "qwen3", "--revision", "main", status=2)
    assert not hub.log


@pytest.mark.parametrize("command", ["prompt", "tokenize"])
def test_an_adapter_fetches_no_weights_for_its_bases_text_files(client, hub, tmp_path, command):
    base, adapter = chat_model(tmp_path), tmp_path / "adapter"
    publish(hub, base)
    adapter.mkdir()
    config = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "base_model_name_or_path": NAME}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    request = '{"messages": [{"role": "user", "content": "a"}]}'
    assert run(client, command, adapter, stdin=request).out == run(client, command, base, stdin=request).out
    assert not weights_fetched(hub)


def test_a_revision_is_for_the_model_alone(client, hub, tmp_path):
    folder = chat_model(tmp_path)
    publish(hub, folder)
    expected = result_of(client, "run", folder)
    assert result_of(client, "run", NAME, "--revision", COMMIT) == expected
    assert not (client.repo / "refs").exists()
    assert result_of(client, "run", NAME, "--revision", COMMIT, "--tokenizer", NAME) == expected
    assert (client.repo / "refs/main").exists()
    assert "at revision v9" in run(client, "bench", NAME, "--revision", "v9", status=1).err
    assert "--revision" in run(client, "bench", "mimi", "--revision", "v9", status=2).err


@pytest.mark.parametrize("flag", ["--inputs", "--outputs", "--trace"])
def test_forward_checks_its_files_before_it_downloads(client, hub, flag):
    files = {"--inputs": CASES / "qwen3/inputs.safetensors", "--outputs": "out.bin", flag: "absent/file"}
    assert "absent/file" in run(client, "forward", NAME, *sum(files.items(), ()), status=1).err
    assert not hub.log and not list(client.home.iterdir())


def test_the_program_shows_the_hubs_notices(client, hub, tmp_path):
    publish(hub, chat_model(tmp_path))
    expected = run(client, "inspect", NAME).out
    (client.snapshot / WEIGHTS).write_bytes(b"cut")
    done = run(client, "inspect", NAME)
    assert done.out == expected and f"lamina: {NAME}: the cache holds a damaged {WEIGHTS}" in done.err
