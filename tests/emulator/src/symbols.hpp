// What the program's own symbol table says about a kernel.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace lamina::emulator {

struct KernelSymbols {
  std::string name;
  /// Its own shared variables, and those of every `__device__` function, since it may call any.
  std::vector<std::span<char>> shared;
  std::size_t own_shared_bytes = 0;
};

const KernelSymbols& symbols_of(const void* entry);

}  // namespace lamina::emulator
