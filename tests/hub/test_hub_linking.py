"""libcrypto on a system that has the shared library and none of OpenSSL's development files."""

import hashlib
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(user CXX)
list(APPEND CMAKE_MODULE_PATH "{ROOT}/cmake")
find_package(LibCrypto REQUIRED)
add_executable(user main.cpp)
target_compile_features(user PRIVATE cxx_std_20)
target_include_directories(user PRIVATE "{ROOT}/include")
target_link_libraries(user LibCrypto::LibCrypto)
"""
PROGRAM = """
#include <cstdio>
#include <lamina/hub/detail/sha256.hpp>
#ifdef OPENSSL_VERSION_NUMBER
#error OpenSSL's headers were included
#endif
int main() {
  lamina::hub::detail::Sha256 hash;
  for (const char* part : {"a", "bc"}) {
    hash.update(part);
    std::puts(hash.hex().c_str());
  }
}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_checksums_need_only_the_shared_library(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.cpp").write_text(PROGRAM)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/user").split() == [hashlib.sha256(text).hexdigest() for text in (b"a", b"abc")]
