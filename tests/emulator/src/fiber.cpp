#include <new>

#include <sys/mman.h>

#include "fiber.hpp"

// Present only under AddressSanitizer, whose marks on a dropped stack would outlive their frames.
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);

#ifndef LAMINA_EMULATOR_UCONTEXT
// swapcontext makes a system call for the signal mask. This saves only the registers that a call must preserve.
extern "C" void lamina_switch_stack(void** save, void* resume);
asm(R"(
  .pushsection .text
  .type lamina_switch_stack, @function
lamina_switch_stack:
  .irp r, rbp, rbx, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp r, r15, r14, r13, r12, rbx, rbp
  pop %\r
  .endr
  ret
  .size lamina_switch_stack, . - lamina_switch_stack
  .popsection
)");
#endif

namespace lamina::emulator {

void Fiber::start(void (*entry)()) {
  if (!stack_) {
    constexpr std::size_t guard = 64 << 10, size = 256 << 10;
    void* mapping = ::mmap(nullptr, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    ::mprotect(mapping, guard, PROT_NONE);
    stack_ = static_cast<char*>(mapping) + guard;
    // Staggered, so that the tops of the stacks do not all fall in one cache set.
    static std::size_t count = 0;
    stack_bytes_ = size - count++ % 128 * 320;
  }
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(stack_, stack_bytes_);
#ifdef LAMINA_EMULATOR_UCONTEXT
  ::getcontext(&context_);
  context_.uc_stack.ss_sp = stack_;
  context_.uc_stack.ss_size = stack_bytes_;
  ::makecontext(&context_, entry, 0);
#else
  // Six registers, the address that the switch returns to, and a null one that ends backtraces.
  void** frame = reinterpret_cast<void**>(stack_ + stack_bytes_) - 8;
  frame[6] = reinterpret_cast<void*>(entry);
  frame[7] = nullptr;
  context_ = static_cast<void*>(frame);
#endif
}

void Fiber::switch_to(Fiber& next) {
#ifdef LAMINA_EMULATOR_UCONTEXT
  ::swapcontext(&context_, &next.context_);
#else
  lamina_switch_stack(&context_, next.context_);
#endif
}

}  // namespace lamina::emulator
