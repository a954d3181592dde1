"""Provides the programs that the steps run, and what building them takes."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from . import ROOT
from .runner import Runner, Step


class HeaderLibrary(NamedTuple):
    folder: str
    package: str
    target: str
    debian: str


HEADER_LIBRARIES = [
    HeaderLibrary("Eigen", "Eigen3", "Eigen3::Eigen", "libeigen3-dev"),
    HeaderLibrary("xsimd", "xsimd", "xsimd", "libxsimd-dev"),
    HeaderLibrary("nlohmann", "nlohmann_json", "nlohmann_json::nlohmann_json", "nlohmann-json3-dev"),
    HeaderLibrary("doctest", "doctest", "doctest::doctest", "doctest-dev"),
    HeaderLibrary("CLI", "CLI11", "CLI11::CLI11", "libcli11-dev"),
]
INCLUDE_FOLDERS = [Path(prefix, "include", inner) for prefix in ("/usr/local", "/usr") for inner in ("eigen3", "")]
BLAS_NAMES = ("cublas", "cublasLt")


def output_of(*command: str | Path) -> str | None:
    """None if the command is absent or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None


def ask_gpu(fields: str) -> str:
    return (output_of("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader") or "").partition("\n")[0]


@functools.cache
def architectures() -> str:
    """Empty if there is no GPU, and CUDAARCHS names none."""
    digits = ask_gpu("compute_cap").replace(".", "")
    return os.environ.get("CUDAARCHS") or (digits if digits.isdigit() else "")


def describe_machine() -> str:
    return f"{ask_gpu('name,driver_version') or 'No GPU'}; {len(os.sched_getaffinity(0))} cores"


def installed(library: HeaderLibrary) -> Path | None:
    return next((folder / library.folder for folder in INCLUDE_FOLDERS if (folder / library.folder).is_dir()), None)


def pack(folder: Path) -> int:
    if not all(map(installed, HEADER_LIBRARIES)):
        subprocess.run([ROOT / "scripts/setup", "test"], check=False)
    if absent := [f"{library.folder}/ ({library.debian})" for library in HEADER_LIBRARIES if not installed(library)]:
        sys.exit(f"cannot find or install the headers {', '.join(absent)}")
    try:
        for library in HEADER_LIBRARIES:
            shutil.copytree(installed(library), folder / library.folder, dirs_exist_ok=True)
        # Eigen keeps its Fourier transform beside its own folder.
        extras = installed(HEADER_LIBRARIES[0]).with_name("unsupported")
        shutil.copytree(extras, folder / extras.name, dirs_exist_ok=True)
    except OSError as error:
        sys.exit(f"cannot pack into {folder}: {error}")
    print("The machine with the GPU also needs nvcc, compute-sanitizer, CMake, Ninja, and Python 3.11 with")
    print("pytest, numpy, safetensors, torch and transformers.")
    return 0


def describe_headers(headers: Path, packages: Path) -> list[str]:
    """Writes a CMake package for each packed library, and returns the options that find them."""
    packages.mkdir(exist_ok=True)
    for _, package, target, _ in HEADER_LIBRARIES:
        (packages / f"{package}ConfigVersion.cmake").write_text("set(PACKAGE_VERSION_COMPATIBLE TRUE)\n")
        (packages / f"{package}Config.cmake").write_text(
            f"if(NOT TARGET {target})\n"
            f"  add_library({target} INTERFACE IMPORTED)\n"
            f'  target_include_directories({target} INTERFACE "{headers}")\n'
            "endif()\n"
        )
    return [f"-D{library.package}_DIR={packages}" for library in HEADER_LIBRARIES]


def wheel_cublas() -> Path | None:
    """The library in PyTorch's wheels: nvidia/cu13/lib for CUDA 13, and nvidia/cublas/lib before."""
    return next((path for site in sys.path for path in Path(site).glob("nvidia/*/lib/libcublas.so.*")), None)


def toolkit_has_cublas(scratch: Path) -> bool:
    probe = scratch / "cublas_probe.cpp"
    probe.write_text("#include <cublasLt.h>\n#include <cublas_v2.h>\nint main() {}\n")
    nvcc = os.environ.get("CUDACXX", "nvcc")
    return output_of(nvcc, probe, "-lcublas", "-lcublasLt", "-o", probe.with_suffix("")) is not None


def borrow_cublas(library: Path, include: Path) -> list[str]:
    """Links only cuBLAS's headers into `include`, as the wheels' other headers would hide the toolkit's own."""
    shutil.rmtree(include, ignore_errors=True)
    include.mkdir()
    for header in library.parents[1].glob("include/cublas*"):
        (include / header.name).symlink_to(header)
    return [f"-DCUDA_{name}_LIBRARY={library.with_name(library.name.replace('cublas', name))}" for name in BLAS_NAMES]


class Builder:
    def __init__(self, build: Path, prebuilt: Path | None, headers: Path | None, rehearse: bool) -> None:
        self.build = build
        self.prebuilt = prebuilt
        self.headers = headers
        self.rehearse = rehearse

    def is_prebuilt(self, name: str) -> bool:
        return self.prebuilt is not None and (self.prebuilt / name).is_file()

    def path(self, name: str) -> Path:
        return (self.prebuilt if self.is_prebuilt(name) else self.build / "bin") / name

    def provide(self, names: set[str], runner: Runner) -> set[str]:
        """Returns the programs that could not be had."""
        if targets := sorted(name for name in names if not self.is_prebuilt(name)):
            for name in targets:
                self.path(name).unlink(missing_ok=True)  # So that an old program cannot stand in for a broken one.
            configure = Step("configure", "build", 60, self.configure_command(), on_backend=False)
            command = ["cmake", "--build", self.build, "--target", *targets, "--", "-k", "0"]
            if runner.run([configure])[0].passed:
                runner.run([Step("build", "build", 3600 if self.rehearse else 360, command, on_backend=False)])
        links = "".join(output_of("ldd", self.path(name)) or "" for name in names).splitlines()
        if any("libcublas" in line and "not found" in line for line in links) and (library := wheel_cublas()):
            folders = [os.environ.get("LD_LIBRARY_PATH"), str(library.parent)]
            os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
        return {name for name in names if not self.path(name).is_file()}

    def configure_command(self) -> list[str | Path]:
        options = [f"-DLAMINA_{part}=OFF" for part in ("TEXT", "HUB", "AUDIO", "INSTALL")]
        options += ["-DLAMINA_TESTS=ON", "-DLAMINA_TEST_SUITES=cuda"]
        if self.headers:
            options += describe_headers(self.headers, self.build / "packages")
        if self.rehearse:
            options += ["--preset", "release", "-DCMAKE_CXX_FLAGS_RELEASE=-O0"]
            options.append(f"-DCMAKE_PROJECT_INCLUDE={Path(__file__).with_name('rehearsal.cmake')}")
        else:
            flags = "-lineinfo"
            if (library := wheel_cublas()) and not toolkit_has_cublas(self.build):
                print(f"the toolkit has no cuBLAS; using {library}", flush=True)
                options += borrow_cublas(library, self.build / "cublas")
                flags += f' -isystem "{self.build / "cublas"}"'
            options += ["--preset", "cuda", f"-DCMAKE_CUDA_ARCHITECTURES={architectures()}"]
            options.append(f"-DCMAKE_CUDA_FLAGS={flags}")
        return ["cmake", "-S", ROOT, "-B", self.build, *options]
