"""The logic of scripts/gpu-check, with shell scripts in the place of the toolkit and the programs."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from program import ROOT

sys.path.insert(0, str(ROOT / "scripts"))
from gpu_check import READY, programs  # noqa: E402
from gpu_check.runner import Runner, Step  # noqa: E402

# Builds a target by copying it from $MACHINE/sources. As Ninja does, it stops at a failure unless it has `-k 0`.
CMAKE = """
echo "$@" >> "$MACHINE/cmake-calls"
[ "$1" = --build ] || exit 0
bin=$2/bin status=0 all=$*
mkdir -p "$bin"
shift 3
for target; do
  [ "$target" = -- ] && break
  cp "$MACHINE/sources/$target" "$bin" 2> /dev/null && continue
  echo "$target.cu(1): error: broken"
  status=1
  case $all in *"-k 0") ;; *) break ;; esac
done
exit $status
"""
BENCH = """echo 'loading 50%' >&2; echo '{"model": "m", "decode_tokens_per_s": 123.5, "peak_bytes": 7}'"""


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.write("tools/cmake", CMAKE)
        self.write("tools/nvcc", "exit 0")
        self.write("tools/nvidia-smi", 'case $1 in *compute_cap) echo 9.0 ;; *) echo "Some GPU, 580" ;; esac')
        self.write("tools/compute-sanitizer", 'echo "sanitizing with $4"; shift 4; exec "$@"')
        self.write("sources/lamina", BENCH)
        self.write("sources/test_cuda", 'echo "overlap=$LAMINA_CUDA_OVERLAP graphs=$LAMINA_CUDA_GRAPHS"')
        self.write("sources/bench_cuda", "echo 'gate_up 21.5 us'")

    def write(self, name, script):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def check(self, *args, status=0):
        path = os.pathsep.join([str(self.folder / "tools"), str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = {"PATH": path, "MACHINE": str(self.folder), "PYTHONPATH": str(self.folder / "site")}
        command = [ROOT / "scripts/gpu-check", "--build", "build", *args]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def cmake_calls(self):
        return (self.folder / "cmake-calls").read_text()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def results(output):
    heads = (line[3:].rpartition(",")[0] for line in output.splitlines() if line.startswith("== "))
    return dict(head.split(": ", 1) for head in heads)


def test_the_archive_is_one_file_with_the_logs_of_this_run(machine):
    machine.check("--only", "tests", "logs")
    output = machine.check("--only", "products,glm-4-9b", "--only", "mem*", "--archive", "out", "logs")
    assert "Some GPU" in output and "gate_up 21.5 us" in output and "\ndecode_tokens_per_s 123.50\n" in output
    assert os.listdir(machine.folder / "out") == ["gpu-check.tar.gz"]
    with tarfile.open(machine.folder / "out/gpu-check.tar.gz") as archive:
        files = {Path(file.name).name: archive.extractfile(file).read().decode() for file in archive}
    assert files.pop("summary.txt") in output
    assert set(files) == {f"{name}.log" for name in ("configure", "build", "products", "glm-4-9b", "memcheck")}
    assert "sanitizing with memcheck" in files["memcheck.log"]
    assert (machine.folder / "logs/products.log").read_text() == files["products.log"]


def test_it_goes_on_past_a_target_that_fails_and_runs_no_old_program(machine):
    machine.check("--only", "products")
    (machine.folder / "sources/bench_cuda").unlink()
    output = machine.check("--only", "tests,products,mimi", status=1)
    assert results(output) == {
        "configure": "ok",
        "build": "FAILED (1)",
        "tests": "ok",
        "products": "not run: no bench_cuda",
        "mimi": "ok",
    }
    assert "bench_cuda.cu(1): error: broken" in output


def test_a_failed_step_runs_again_with_each_switch_off(machine):
    machine.write("sources/test_cuda", '[ "$LAMINA_CUDA_GRAPHS/$LAMINA_CUDA_OVERLAP" = 0/ ]')
    chosen = ("--bin", "sources", "--only", "tests,products")
    first = {"tests": "FAILED (1)", "products": "ok"}
    reruns = {"tests.no-overlap": "FAILED (1)", "tests.no-graphs": "ok"}
    assert results(machine.check(*chosen, status=1)) == first | reruns
    assert results(machine.check(*chosen, "--no-reruns", status=1)) == first
    assert "LAMINA_CUDA_GRAPHS=0" in machine.check(*chosen, "--no-graphs")
    assert results(machine.check(*chosen, "--no-overlap", status=1)) == first | {"tests.no-graphs": "FAILED (1)"}
    assert not (machine.folder / "cmake-calls").exists()


def test_a_stage_builds_only_what_it_lacks(machine):
    machine.write("given/lamina", BENCH)
    output = machine.check("--stage", "sanitizers")
    assert list(results(output)) == ["configure", "build", "memcheck", "racecheck", "synccheck"]
    machine.check("--stage", "benchmarks", "--skip", "peer-*,scaling", "--bin", "given")
    targets = [call.split("--target ")[1] for call in machine.cmake_calls().splitlines() if "--target" in call]
    assert targets == ["test_cuda -- -k 0", "bench_cuda -- -k 0"]
    assert "-DCMAKE_CUDA_ARCHITECTURES=90" in machine.cmake_calls()


def test_the_summary_stays_short_when_every_step_fails_loudly(machine):
    for name in ("lamina", "test_cuda", "bench_cuda"):
        machine.write(f"sources/{name}", "seq -f 'error %0300g' 50; exit 3")
    output = machine.check("--skip", "cases,logits-*,peer-*,scaling", status=1)
    assert len(output[output.index("Some GPU") :]) < 8000
    assert results(output)["synccheck.no-graphs"] == "FAILED (3)"


def test_a_run_that_is_out_of_time_still_writes_its_archive(machine):
    machine.write("sources/bench_cuda", "sleep 600")
    output = machine.check("--bin", "sources", "--only", "products,mimi", "--seconds", "0.5", "logs", status=1)
    assert results(output)["products"].endswith("no time left")
    assert results(output)["mimi"] == "not run: no time left"
    assert tarfile.is_tarfile(machine.folder / "logs/gpu-check.tar.gz")


def test_cublas_comes_from_the_wheels_only_if_the_toolkit_has_none(machine):
    wheel = machine.folder / "site/nvidia/cu13"
    for name in ("lib/libcublas.so.13", "lib/libcublasLt.so.13", "include/cublasLt.h", "include/cuda_runtime.h"):
        machine.write(wheel / name, "")
    machine.check("--only", "tests")
    assert "_LIBRARY" not in machine.cmake_calls()
    machine.write("tools/nvcc", "exit 1")
    machine.check("--only", "tests")
    for name in ("cublas", "cublasLt"):
        assert f"-DCUDA_{name}_LIBRARY={wheel}/lib/lib{name}.so.13 " in machine.cmake_calls()
    assert os.listdir(machine.folder / "build/cublas") == ["cublasLt.h"]


def test_a_prebuilt_program_that_finds_no_cublas_gets_that_of_the_wheels(machine):
    machine.write("site/nvidia/cu13/lib/libcublas.so.13", "")
    machine.write("sources/test_cuda", 'echo "libraries in [$LD_LIBRARY_PATH]"')
    assert "libraries in []" in machine.check("--bin", "sources", "--only", "tests")
    machine.write("tools/ldd", "echo 'libcublas.so.13 => not found'")
    assert f"[{machine.folder}/site/nvidia/cu13/lib]" in machine.check("--bin", "sources", "--only", "tests")


def test_bad_usage_names_its_cause(machine):
    assert "no step matches glm5*" in machine.check("--only", "glm5*", status=2)
    assert "leave no step" in machine.check("--only", "tests", "--stage", "benchmarks", status=2)
    assert "nowhere is not a folder" in machine.check("--headers", "nowhere", status=2)
    machine.write("tools/nvidia-smi", "exit 9")
    assert "shows no GPU" in machine.check(status=1)


def test_packing_installs_or_names_what_is_absent(machine, monkeypatch):
    include = machine.folder / "include"
    monkeypatch.setattr(programs, "ROOT", machine.folder)
    monkeypatch.setattr(programs, "INCLUDE_FOLDERS", [include])
    for library in ("Eigen", "unsupported", "xsimd", "nlohmann", "CLI"):
        machine.write(f"include/{library}/header", "")
    machine.write("scripts/setup", "exit 1")
    with pytest.raises(SystemExit, match=r"headers doctest/ \(doctest-dev\)$"):
        programs.pack(machine.folder / "packed")
    machine.write("scripts/setup", f"cp -R '{include}/CLI' '{include}/doctest'")
    programs.pack(machine.folder / "packed")
    assert len(list(machine.folder.glob("packed/*/header"))) == 6
    machine.check("--headers", "packed", "--only", "tests")
    assert f"-Ddoctest_DIR={machine.folder}/build/packages" in machine.cmake_calls()
    assert f'"{machine.folder}/packed"' in (machine.folder / "build/packages/doctestConfig.cmake").read_text()


def shell_step(name, script, folder, limit=60, **more):
    return Step(name, "tests", limit, ["sh", "-c", f"cd '{folder}'; {script}"], **more)


def test_untimed_steps_run_together_and_timed_ones_wait_for_every_preparation(tmp_path):
    meet = "touch {}; until [ -e {} ]; do sleep 0.01; done"
    slow = f"{meet.format('c', 'b')}; sleep 0.3; echo prepared >> order; echo '{READY}'; read go; echo peer >> order"
    steps = [
        shell_step("first", meet.format("a", "b"), tmp_path),
        shell_step("second", f"{meet.format('b', 'a')}; {meet.format('b', 'c')}", tmp_path),
        shell_step("ours", "sleep 0.1; echo ours >> order", tmp_path, timed=True),
        shell_step("peer", slow, tmp_path, timed=True, preparation=60),
    ]
    runner = Runner(tmp_path, 100)
    runner.prepare(steps)
    assert all(job.passed for job in runner.run(steps))
    assert (tmp_path / "order").read_text().split() == ["prepared", "ours", "peer"]


def test_a_step_past_its_limit_ends_with_its_children(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    steps = [
        shell_step("hangs", "sleep 600 > pipe & wait", tmp_path, limit=0.3),
        shell_step("never-ready", "sleep 600", tmp_path, preparation=0.3),
        shell_step("later", "true", tmp_path, timed=True),
    ]
    runner = Runner(tmp_path, 100)
    runner.prepare(steps)
    assert [job.result for job in runner.run(steps)] == ["FAILED (time)", "FAILED (time)", "ok"]
    os.set_blocking(pipe, True)
    assert os.read(pipe, 1) == b""  # The end of the pipe comes only once `sleep` is gone.
    os.close(pipe)
