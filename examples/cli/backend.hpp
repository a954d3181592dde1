#pragma once

// The backend of a source that is compiled once for each. Whatever uses these names belongs in an unnamed namespace.
#if defined(LAMINA_CLI_CUDA)
#include <lamina/backends/cuda.hpp>
#elif defined(LAMINA_CLI_REFERENCE)
#include <lamina/backends/reference.hpp>
#else
#include <lamina/backends/cpu.hpp>
#endif

#include "common.hpp"

namespace lamina::cli {

#if defined(LAMINA_CLI_CUDA)
using B = Cuda;
constexpr const char* kBackend = "cuda";
#elif defined(LAMINA_CLI_REFERENCE)
using B = Reference;
constexpr const char* kBackend = "reference";
#else
using B = Cpu;
constexpr const char* kBackend = "cpu";
#endif

}  // namespace lamina::cli
