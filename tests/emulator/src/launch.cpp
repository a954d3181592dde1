// Checks a launch, and runs its grid one block after another.
#include <algorithm>
#include <span>

#include <sys/mman.h>
#include <unistd.h>

#include "allocations.hpp"
#include "block.hpp"
#include "device.hpp"
#include "shared_memory.hpp"
#include "streams.hpp"
#include "symbols.hpp"

namespace lamina::emulator {
namespace {

bool fits(dim3 size, Extent limit) {
  const auto within = [](unsigned value, unsigned most) { return value >= 1 && value <= most; };
  return within(size.x, limit.x) && within(size.y, limit.y) && within(size.z, limit.z);
}

std::uint64_t volume(dim3 size) { return std::uint64_t{size.x} * size.y * size.z; }

/// A pair of small integers is not taken for an address: the word must be high, and name a page that is in use.
bool points_to_pageable_memory(std::uintptr_t word) {
  if (word < std::uintptr_t{1} << 46 || space_of(reinterpret_cast<void*>(word)) != Space::pageable) return false;
  unsigned char resident = 0;
  return ::mincore(reinterpret_cast<void*>(word - word % ::getpagesize()), 1, &resident) == 0 && (resident & 1) != 0;
}

std::size_t dynamic_shared_limit(const void* entry) {
  const auto opted = device().opted_shared_bytes.find(entry);
  const std::size_t most =
      opted != device().opted_shared_bytes.end() ? device().settings.shared_bytes_limit : default_shared_bytes;
  const std::size_t free = most - std::min(most, symbols_of(entry).own_shared_bytes);
  return opted != device().opted_shared_bytes.end() ? std::min(opted->second, free) : free;
}

/// Whether the kernel may start before earlier ones have ended. No other attribute is known.
bool starts_early(const cudaLaunchConfig_t& config) {
  bool early = false;
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    require(attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization, cudaErrorNotSupported);
    early = attribute.val.programmaticStreamSerializationAllowed != 0;
  }
  return early;
}

struct Grid {
  dim3 blocks, threads;
  std::size_t dynamic_shared_bytes;
  bool early, reverse;
};

void run_grid(const Kernel& kernel, const Grid& grid) {
  const KernelSymbols& symbols = symbols_of(kernel.entry);
  gridDim = grid.blocks;
  blockDim = grid.threads;
  begin_kernel(grid.early);
  bool waited = false;
  const std::uint64_t count = volume(gridDim);
  for (std::uint64_t i = 0; i < count && device().fault == cudaSuccess; ++i) {
    const std::uint64_t n = grid.reverse ? count - 1 - i : i;
    blockIdx = {static_cast<unsigned>(n % gridDim.x), static_cast<unsigned>(n / gridDim.x % gridDim.y),
                static_cast<unsigned>(n / gridDim.x / gridDim.y)};
    reset_shared_memory(symbols, grid.dynamic_shared_bytes);
    waited |= run_block(kernel.body, grid.reverse, grid.early, symbols.name);
  }
  // The next kernel waits for this one alone, so even one that needs nothing must not end before earlier ones.
  if (grid.early && !waited)
    record_fault(cudaErrorLaunchFailure, "a kernel that starts early never waits: " + symbols.name);
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t* config, Kernel kernel, const std::vector<std::uintptr_t>& words) {
  return runtime_call([&] {
    require(config && kernel.entry);
    const dim3 grid = config->gridDim, threads = config->blockDim;
    require(fits(grid, max_grid) && fits(threads, max_block) && volume(threads) <= max_block_threads,
            cudaErrorInvalidConfiguration);
    require(config->dynamicSmemBytes <= std::min(dynamic_shared_limit(kernel.entry), max_dynamic_shared_bytes));
    const Grid shape{grid, threads, config->dynamicSmemBytes, starts_early(*config), device().settings.reverse};
    Stream& stream = stream_of(config->stream);
    for (const std::uintptr_t word : words) {
      if (!points_to_pageable_memory(word)) continue;
      stream.submit([entry = kernel.entry] {
        record_fault(cudaErrorIllegalAddress,
                     "an argument points to pageable host memory, in " + symbols_of(entry).name);
      });
    }
    device().last_launches[kernel.entry] = {++device().launches_asked, grid};
    const Tally tally{.kernels = {kernel.entry}};
    const auto run = [frozen = std::move(kernel), shape] {
      if (device().settings.run_kernels) run_grid(frozen, shape);
    };
    stream.submit(run, tally);
  });
}

}  // namespace lamina::emulator

// Of a kernel's attributes, only its architecture and its shared memory are known.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  using namespace lamina::emulator;
  return runtime_call([&] {
    require(attributes && kernel);
    *attributes = {.sharedSizeBytes = symbols_of(kernel).own_shared_bytes,
                   .ptxVersion = device().settings.architecture,
                   .binaryVersion = device().settings.architecture,
                   .maxDynamicSharedSizeBytes = static_cast<int>(dynamic_shared_limit(kernel))};
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  using namespace lamina::emulator;
  return runtime_call([&] {
    require(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize, cudaErrorNotSupported);
    require(kernel && value >= 0 &&
            symbols_of(kernel).own_shared_bytes + value <= device().settings.shared_bytes_limit);
    device().opted_shared_bytes[kernel] = value;
  });
}
