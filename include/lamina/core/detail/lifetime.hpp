#pragma once

// Lets tools see a view that outlives its tensor: clang as it compiles, and AddressSanitizer as the program runs.
#include <cstddef>

#if defined(__clang__) && !defined(__NVCC__)
#define LAMINA_OWNS [[gsl::Owner]]
#define LAMINA_BORROWS [[gsl::Pointer]]
#define LAMINA_LIFETIME_BOUND [[clang::lifetimebound]]
#else
#define LAMINA_OWNS
#define LAMINA_BORROWS
#define LAMINA_LIFETIME_BOUND
#endif

#ifdef __ELF__
// These are null unless the program has the sanitizer. Asking at run time makes every file agree, whatever its flags:
// a block that the user's file poisons may be handed out again by a library that was built without the sanitizer.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const volatile void*, std::size_t);
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);
// NOLINTEND(readability-identifier-naming)
#endif

namespace lamina::detail {

/// Tells AddressSanitizer, if the program has it, whether a block of host memory may be touched.
inline void set_poisoned([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes,
                         [[maybe_unused]] bool poisoned) noexcept {
#ifdef __ELF__
  const auto mark = poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region;
  if (mark != nullptr) mark(block, bytes);
#endif
}

}  // namespace lamina::detail
