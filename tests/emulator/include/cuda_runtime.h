// Found before the toolkit's header of the same name. The toolkit declares the runtime, so every signature is the real
// one; this adds what only nvcc would provide.
#pragma once
#pragma GCC system_header

#define cudaLaunchKernelEx cudaLaunchKernelExOfTheToolkit
#include_next <cuda_runtime.h>
#undef cudaLaunchKernelEx

// Blocks run one at a time, so a static variable serves as shared memory. The tags mark names in the symbol table,
// where the emulator finds what to poison: GCC ignores section attributes in templates.
#undef __global__
#undef __shared__
#undef __grid_constant__
#define __global__ __attribute__((abi_tag("cuda_kernel")))
#define __shared__ static __attribute__((abi_tag("cuda_shared"), used))
#define __launch_bounds__(...)
#define __grid_constant__

// Forced inlining only slows the compiler here.
#undef __forceinline__
#define __forceinline__ inline

#include "emulator/atomics.hpp"
#include "emulator/collectives.hpp"
#include "emulator/intrinsics.hpp"
#include "emulator/launch.hpp"
#include "emulator/math.hpp"
