// Runs the threads of one block. The first thread that can run always does, until it waits or returns, so warps get
// as far apart as their barriers allow.
#pragma once

#include <functional>
#include <string>

#include <emulator/collectives.hpp>
#include <emulator/launch.hpp>

namespace lamina::emulator {

/// Runs `body` for every thread of the block that blockIdx and blockDim describe, or until a fault.
void run_block(const std::function<void()>& body, bool reverse, const std::string& kernel_name);

/// Whether the calling host thread is running a kernel's thread.
bool in_kernel();

/// Records a fault of the running thread, and drops its block.
[[noreturn]] void fail_thread(cudaError_t status, const std::string& what);

}  // namespace lamina::emulator
