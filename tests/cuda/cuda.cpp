// Compiled as plain C++ for the emulator, or by nvcc for a GPU.
#include <lamina/backends/cuda.hpp>

namespace lamina::test {
using Tested = Cuda;
}

#include "blas_cases.hpp"
#include "choice_cases.hpp"
#include "expert_cases.hpp"
#include "fusion_cases.hpp"
#include "generate_cases.hpp"
#include "instruction_cases.hpp"
#include "kernel_cases.hpp"
#include "ops/table.hpp"
#include "overlap_cases.hpp"
#include "stream_cases.hpp"
#include "tensor_cases.hpp"

TEST_SUITE_BEGIN("graphs" * lamina::test::needs_graphs());
#include "replay_cases.hpp"
TEST_SUITE_END();

#ifndef __NVCC__
#include "emulated_cases.hpp"
#include "launch_count_cases.hpp"
#endif
