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
};

const KernelSymbols& symbols_of(const void* entry);

}  // namespace lamina::emulator
