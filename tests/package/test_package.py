"""lamina as other projects get it: installed, fetched and packed."""

import json
import subprocess
import tarfile

import pytest
from program import BIN, CASES, ROOT
from safetensors.numpy import load_file

BUILD = BIN.parent
USES_EACH_COMPONENTS_LIBRARIES = """
#include <lamina/audio/reader.hpp>
#include <lamina/hub/resolve.hpp>
#include <lamina/text/tokenizer.hpp>
int main(int, char** argv) {
  lamina::text::Tokenizer(lamina::hub::resolve(argv[1])).encode("a");
  lamina::read_audio(argv[2], 16000);
}
"""


def run(*command, status=0):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    assert (done.returncode != 0) == (status != 0), done.stdout + done.stderr
    return done.stdout + done.stderr


def check_downstream(folder, *options):
    flags = ("-DCMAKE_BUILD_TYPE=None", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    run("cmake", "-S", ROOT / "examples/downstream", "-B", folder, *flags, *options)
    run("cmake", "--build", folder)
    case = CASES / "llama3"
    printed = run(folder / "downstream", case, *load_file(case / "inputs.safetensors")["input_ids"])
    assert [int(word) for word in printed.split()] == load_file(case / "expected.safetensors")["greedy_ids"].tolist()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The CPack archive, unpacked somewhere new."""
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as packed:
        packed.extractall(folder)
    return folder / archive.name.removesuffix(".tar.gz")


def test_the_installed_package(prefix, tmp_path):
    assert run(prefix / "bin/lamina", "--version").startswith("lamina 0.")
    check_downstream(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_installed_components(prefix, tmp_path):
    project = (
        "cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\nfind_package(lamina 0.1 REQUIRED COMPONENTS {})\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(project.format("video"))
    configure = ("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "lamina::video" in run(*configure, status=1)
    (tmp_path / "main.cpp").write_text(USES_EACH_COMPONENTS_LIBRARIES)
    targets = "add_executable(user main.cpp)\ntarget_link_libraries(user lamina::text lamina::audio lamina::hub)\n"
    (tmp_path / "CMakeLists.txt").write_text(project.format("text audio hub") + targets)
    run(*configure)
    run("cmake", "--build", tmp_path / "build")


def test_fetch_content_adds_nothing_to_its_parent(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the sources is not a git repository")
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    check_downstream(tmp_path, f"-DLAMINA_GIT_URL={ROOT}", f"-DLAMINA_GIT_TAG={commit}")
    (only,) = json.loads((tmp_path / "compile_commands.json").read_text())
    assert " -W" not in only["command"]
    cache = (tmp_path / "CMakeCache.txt").read_text()
    assert not any(name in cache for name in ("PCRE2_LIBRARY", "CURL_", "soxr_", "CLI11_", "doctest_", "CUDAToolkit_"))


def test_a_wrong_type_gets_a_short_message(prefix, tmp_path):
    source = tmp_path / "wrong.cpp"
    source.write_text(
        "#include <lamina/lamina.hpp>\nusing namespace lamina;\n"
        "using A = Linear<int>;\nusing B = GatedMlp<Cpu, RMSNorm<Cpu>>;\n"
    )
    command = json.loads((BUILD / "compile_commands.json").read_text())[0]["command"].split()
    third_party = [f"-I{path}" for flag, path in zip(command, command[1:], strict=False) if flag == "-isystem"]
    message = run("c++", "-std=c++20", "-fsyntax-only", f"-I{prefix}/include", *third_party, source, status=1)
    assert message.count("template constraint failure") == 2
    assert "Backend<" in message
    assert "Projection<" in message
    assert len(message.splitlines()) < 60
