"""lamina as other projects get it: installed, fetched and packed."""

import json
import platform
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
    built = run("cmake", "--build", folder)
    case = CASES / "llama3"
    printed = run(folder / "downstream", case, *load_file(case / "inputs.safetensors")["input_ids"])
    assert [int(word) for word in printed.split()] == load_file(case / "expected.safetensors")["greedy_ids"].tolist()
    return built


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
    flags = "-DCMAKE_CXX_FLAGS=-march=native -ffast-math"  # A user's own are free.
    check_downstream(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", flags)
    (command,) = json.loads((tmp_path / "compile_commands.json").read_text())
    reached = run(*command["command"].split(" -o ")[0].split(), "-M", command["file"])
    assert not [name for name in ("nlohmann", "xsimd.hpp", "Eigen/", "/regex", ".ipp") if name in reached]


def test_installed_components(prefix, tmp_path):
    project = (
        "cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\nfind_package(lamina 0.1 REQUIRED COMPONENTS {})\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(project.format("video"))
    configure = ("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "lamina::video" in run(*configure, status=1)
    (tmp_path / "main.cpp").write_text(USES_EACH_COMPONENTS_LIBRARIES)
    components = "lamina::text lamina::audio lamina::hub"
    targets = f"add_executable(user main.cpp)\ntarget_link_libraries(user {components})\n"
    targets += f"add_executable(quick main.cpp)\ntarget_link_libraries(quick {components} lamina::compiled)\n"
    (tmp_path / "CMakeLists.txt").write_text(project.format("compiled text audio hub") + targets)
    run(*configure)
    run("cmake", "--build", tmp_path / "build")


def test_ffmpeg_brings_audio_and_is_needed_only_if_asked_for(prefix, tmp_path):
    if not (prefix / "share/cmake/lamina/lamina-ffmpeg.cmake").exists():
        pytest.skip("this build has no lamina::ffmpeg")
    for component, header, call in (
        ("audio", "audio/reader", "read_audio"),
        ("ffmpeg", "ffmpeg/open", "open_recording"),
    ):
        lines = ["cmake_minimum_required(VERSION 3.25)", "project(user CXX)", "add_executable(user main.cpp)"]
        lines += [f"find_package(lamina REQUIRED COMPONENTS compiled {component})"]
        lines += [f"target_link_libraries(user lamina::compiled lamina::{component})"]
        (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
        main = f"int main(int, char** argv) {{ lamina::{call}(argv[1], 16000); }}"
        (tmp_path / "main.cpp").write_text(f"#include <lamina/{header}.hpp>\n{main}\n")
        run("cmake", "-S", tmp_path, "-B", tmp_path / component, f"-DCMAKE_PREFIX_PATH={prefix}")
        assert ("avformat" in run("cmake", "--build", tmp_path / component, "--verbose")) == (component == "ffmpeg")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has slow default kernels")
@pytest.mark.parametrize(
    ("settings", "warned"),
    [
        ("target_link_libraries(user lamina::lamina)", True),
        ("target_link_libraries(user middle)\ntarget_compile_options(user PRIVATE -mavx)", True),
        ("target_link_libraries(user middle lamina::compiled)", False),
        ("target_link_libraries(user lamina::native)", False),
        ("target_link_libraries(user middle)\nset(CMAKE_CXX_FLAGS -march=haswell)", False),
        ("target_link_libraries(user middle)\ntarget_compile_options(middle INTERFACE -mavx2 -mf16c)", False),
        ("target_link_libraries(user middle)\nset(LAMINA_ALLOW_PORTABLE_KERNELS ON)", False),
    ],
)
def test_cmake_says_once_that_the_kernels_would_be_slow(prefix, tmp_path, settings, warned):
    lines = ["cmake_minimum_required(VERSION 3.16)", "project(user CXX)"]
    lines += ["find_package(lamina REQUIRED)", "find_package(lamina REQUIRED COMPONENTS compiled)"]
    lines += ["add_library(middle INTERFACE)", "target_link_libraries(middle INTERFACE lamina::lamina)"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join([*lines, "add_executable(user main.cpp)", settings]))
    (tmp_path / "main.cpp").touch()
    said = " ".join(run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}").split())
    assert said.count("Warning") == warned
    assert all((remedy in said) == warned for remedy in ("Link lamina::compiled", "or lamina::native"))


def test_fetch_content_adds_nothing_to_its_parent(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the sources is not a git repository")
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    fetch = (f"-DLAMINA_GIT_URL={ROOT}", f"-DLAMINA_GIT_TAG={commit}")
    assert check_downstream(tmp_path, *fetch, "-DLAMINA_TARGET=native").count("Building") == 1
    assert " -W" not in (tmp_path / "compile_commands.json").read_text()
    cache = (tmp_path / "CMakeCache.txt").read_text()
    unasked = ("PCRE2_LIBRARY", "CURL_", "soxr_", "LibAv_", "CLI11_", "doctest_", "CUDAToolkit_")
    assert not any(name in cache for name in unasked)
    assert "portable kernels" in run("cmake", tmp_path, "-DLAMINA_TARGET=lamina")


def test_a_parents_flags_leave_the_library_optimised_and_its_checks_whole(tmp_path):
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(user CXX)", "add_compile_options(-ffast-math)"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join([*lines, f'add_subdirectory("{ROOT}" lamina)']))
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    units = json.loads((tmp_path / "build/compile_commands.json").read_text())
    for name in ("weights.cpp", "table.cpp"):
        command = next(unit["command"] for unit in units if unit["file"].endswith(name))
        macros = run(*command.split(" -o ")[0].split(), "-dM", "-E", "-x", "c++", "/dev/null")
        assert "__OPTIMIZE__" in macros
        assert "__FINITE_MATH_ONLY__ 0" in macros


def test_a_wrong_type_gets_a_short_message(prefix, tmp_path):
    source = tmp_path / "wrong.cpp"
    source.write_text(
        "#include <lamina/lamina.hpp>\nusing namespace lamina;\n"
        "using A = Linear<int>;\nusing B = GatedMlp<Cpu, RMSNorm<Cpu>>;\n"
    )
    message = run("c++", "-std=c++20", "-fsyntax-only", "-DLAMINA_COMPILED", f"-I{prefix}/include", source, status=1)
    assert message.count("template constraint failure") == 2
    assert "Backend<" in message
    assert "Projection<" in message
    assert len(message.splitlines()) < 60
