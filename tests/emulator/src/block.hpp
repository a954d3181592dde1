// Runs the threads of one block. The first thread that can run always does, until it waits or returns, so warps get
// as far apart as their barriers allow.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include <emulator/collectives.hpp>
#include <emulator/launch.hpp>

namespace lamina::emulator {

/// Runs `body` for every thread of the block that blockIdx and blockDim describe, or until a fault.
/// Returns whether any of them ended after all earlier kernels.
bool run_block(const std::function<void()>& body, bool reverse, bool early, const std::string& kernel_name);

struct AsyncCopy {
  void* to;
  const void* from;  ///< null for zeros
  int group;
};

struct AsyncCopies {
  std::vector<AsyncCopy> started;  ///< and not yet waited for, oldest first
  int groups;                      ///< committed so far
};

/// What instructions leave behind in the running thread.
struct ThreadState {
  AsyncCopies copies;
  bool overlapping;  ///< its kernel started early, and it has not yet waited for the earlier ones
};

ThreadState& thread_state();

using Lanes = std::array<void*, warpSize>;
using WarpInstruction = void (*)(const Lanes& operands);

/// Waits for all 32 lanes to bring the same instruction, which then runs once, on the operands of them all.
void meet_whole_warp(WarpInstruction instruction, void* operands);

/// Whether the calling host thread is running a kernel's thread.
bool in_kernel();

/// Records a fault of the running thread, and drops its block.
[[noreturn]] void fail_thread(cudaError_t status, const std::string& what);

}  // namespace lamina::emulator
