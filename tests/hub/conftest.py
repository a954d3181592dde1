import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from fake_hub import COMMIT, NAME, WEIGHTS, FakeHub

# The command line's tests know how to put whole models together.
sys.path += [str(Path(__file__).parents[1] / "cli" / family) for family in ("embed", "maya3", "speechllm")]


class Client:
    """Runs hub_probe in an empty folder, with an environment that knows only the loopback hub."""

    def __init__(self, home, hub):
        self.home = home
        self.env = {"HOME": str(home), "HF_ENDPOINT": hub.url}
        self.cache = home / ".cache/huggingface/hub"
        self.repo = self.cache / "models--org--model"
        self.snapshot = self.repo / "snapshots" / COMMIT
        self.progress = []
        self.pauses = []
        self.notices = []

    def start(self, *args, launcher=(), **env):
        command = [*launcher, Path(os.environ["LAMINA_BIN"]).resolve() / "hub_probe", *(args or [NAME])]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=self.env | env, cwd=self.home, stdout=pipe, stderr=pipe, text=True)

    def finish(self, process, status=0):
        try:
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
        assert process.returncode == status, err
        self.pauses = [int(line.split()[1]) for line in out.splitlines() if line.startswith("pause ")]
        self.notices = [line.removeprefix("notice ") for line in out.splitlines() if line.startswith("notice ")]
        return err if status else [line for line in out.splitlines() if not line.startswith(("pause ", "notice "))]

    def resolve(self, *args, **env):
        *self.progress, folder = self.finish(self.start(*args, **env))
        return Path(folder)

    def error(self, *args, **env):
        return self.finish(self.start(*args, **env), status=1)

    def content(self, *args, **env):
        folder = self.resolve(*args, **env)
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def serve():
    servers = []

    def start(files, tls=None):
        servers.append(FakeHub(files, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def hub(serve):
    return serve(
        {
            "config.json": b'{"model_type": "llama"}',
            "generation_config.json": b'{"eos_token_id": 2}',
            "tokenizer.json": b'{"model": {}}',
            WEIGHTS: random.Random(0).randbytes(600_000),
        }
    )


@pytest.fixture
def client(tmp_path, hub):
    return Client(tmp_path, hub)
