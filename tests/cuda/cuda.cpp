// Compiled as plain C++ for the emulator, or by nvcc for a GPU.
#include <lamina/backends/cuda.hpp>

namespace lamina::test {
using Tested = Cuda;
}

#include "kernel_cases.hpp"
#include "ops/table.hpp"
#include "replay_cases.hpp"
#include "stream_cases.hpp"

#ifndef __NVCC__
#include "emulated_cases.hpp"
#endif
