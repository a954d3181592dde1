#include <csignal>
#include <cstdio>

#include "allocations.hpp"
#include "block.hpp"
#include "shared_memory.hpp"
#include "traps.hpp"

namespace lamina::emulator {
namespace {

struct sigaction displaced;

void on_page_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (in_kernel()) {
    // The first touch of an allocation opens it, so a wait costs only as much as the memory that it uses.
    const Touch touch = open_for_kernel(info->si_addr, thread_state().overlapping);
    if (touch == Touch::allowed) return;
    if (touch != Touch::outside) {
      const char* what = touch == Touch::early_write ? "a write" : "a read of what a kernel wrote";
      fail_thread(cudaErrorLaunchFailure,
                  what + (" before the wait for earlier kernels, at " + describe_address(info->si_addr)));
    }
    if (is_past_dynamic_shared(info->si_addr))
      fail_thread(cudaErrorIllegalAddress, "access past the end of dynamic shared memory");
    fail_thread(cudaErrorIllegalAddress, "access out of bounds at " + describe_address(info->si_addr));
  }
  if (info->si_code > 0 && space_of(info->si_addr) != Space::pageable) {
    std::fprintf(stderr, "CUDA emulator: the host touched %s\n", describe_address(info->si_addr).c_str());
  }
  // The access fails again under the displaced handler. Forgetting that handler ends any loop between the two.
  ::sigaction(SIGSEGV, &displaced, nullptr);
  displaced = {};
  if (info->si_code <= 0) std::raise(SIGSEGV);
}

/// How the description of every check by the compiler begins.
struct Check {
  const char* file;
  unsigned line;
};

using Handler = void(const Check*, std::uintptr_t);

/// Host code goes on, as Eigen and others make harmless misaligned loads.
void on_failed_check(const Check* check, std::uintptr_t value, Handler* sanitizer, cudaError_t status,
                     const char* what) {
  if (in_kernel()) fail_thread(status, std::string(what) + " at " + check->file + ":" + std::to_string(check->line));
  if (sanitizer) sanitizer(check, value);
}

}  // namespace

void install_traps() {
  struct sigaction action = {}, previous = {};
  action.sa_sigaction = on_page_fault;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;  // after a fault the handler never returns to unblock the signal
  ::sigaction(SIGSEGV, &action, &previous);
  if (previous.sa_sigaction != on_page_fault) displaced = previous;
}

// The linker sends the compiler's checks here. The real handlers exist only if the sanitizer's library is linked too.
extern "C" {
[[gnu::weak]] Handler __real___ubsan_handle_type_mismatch_v1, __real___ubsan_handle_out_of_bounds;

void __wrap___ubsan_handle_type_mismatch_v1(const Check* check, std::uintptr_t address) {
  on_failed_check(check, address, __real___ubsan_handle_type_mismatch_v1, cudaErrorMisalignedAddress,
                  "misaligned access");
}

void __wrap___ubsan_handle_out_of_bounds(const Check* check, std::uintptr_t index) {
  on_failed_check(check, index, __real___ubsan_handle_out_of_bounds, cudaErrorIllegalAddress,
                  "array index out of bounds");
}
}

}  // namespace lamina::emulator
