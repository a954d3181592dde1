// Stacks for kernel threads, and the switch between them.
#pragma once

#include <cstddef>

#if !defined(__x86_64__) && !defined(LAMINA_EMULATOR_UCONTEXT)
#define LAMINA_EMULATOR_UCONTEXT
#endif

#ifdef LAMINA_EMULATOR_UCONTEXT
#include <ucontext.h>
#endif

namespace lamina::emulator {

/// A suspended flow of control. One that is never started stands for the host thread's own.
class Fiber {
 public:
  /// Makes the next switch to this fiber call `entry`, which must not return. Whatever it was running is dropped.
  void start(void (*entry)());

  /// Suspends the caller into this fiber, and resumes `next`.
  void switch_to(Fiber& next);

 private:
  char* stack_ = nullptr;
  std::size_t stack_bytes_ = 0;
#ifdef LAMINA_EMULATOR_UCONTEXT
  ucontext_t context_{};
#else
  void* context_ = nullptr;
#endif
};

}  // namespace lamina::emulator
