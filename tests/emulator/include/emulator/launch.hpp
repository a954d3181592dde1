// Kernel launches and the coordinates of the running thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuda_runtime_api.h>

// One thread of one kernel runs at a time, whichever host thread it runs on.
inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;
inline constexpr int warpSize = 32;

namespace lamina::emulator {

struct Kernel {
  const void* entry;
  std::function<void()> body;  ///< calls the entry with a copy of the arguments
};

/// `words` are the parts of the arguments that may be pointers.
cudaError_t launch(const cudaLaunchConfig_t* config, Kernel kernel, const std::vector<std::uintptr_t>& words);

#if __has_builtin(__builtin_clear_padding)
/// Some releases of GCC, 12.2 among them, lose their place after a member array of more than 64 bytes. They then also
/// miss padding that follows the whole object.
template <class T>
bool finds_padding() {
  struct Followed {
    T value;
    char before_padding;
    void* after_padding;
  };
  alignas(Followed) unsigned char bytes[sizeof(Followed)];
  std::memset(bytes, 1, sizeof bytes);
  __builtin_clear_padding(reinterpret_cast<Followed*>(bytes));
  return bytes[sizeof(T) + 1] == 0;
}

/// Padding is cleared first, as it often holds stale addresses.
template <class T>
  requires std::is_class_v<T> && std::is_trivially_copyable_v<T> && (alignof(T) >= alignof(void*))
void collect_words(T value, std::vector<std::uintptr_t>& words) {
  if (!finds_padding<T>()) return;
  __builtin_clear_padding(&value);
  const std::size_t start = words.size();
  words.resize(start + sizeof value / sizeof(void*));
  std::memcpy(&words[start], &value, sizeof value);
}
#endif

template <class T>
void collect_words([[maybe_unused]] T value, [[maybe_unused]] std::vector<std::uintptr_t>& words) {
  if constexpr (std::is_pointer_v<T>) words.push_back(reinterpret_cast<std::uintptr_t>(value));
}

}  // namespace lamina::emulator

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's parameters may take 4 KiB");
  return [&](Parameters... values) {
    std::vector<std::uintptr_t> words;
    (lamina::emulator::collect_words(values, words), ...);
    return lamina::emulator::launch(config, {reinterpret_cast<const void*>(kernel), [=] { kernel(values...); }}, words);
  }(std::forward<Arguments>(arguments)...);
}
