// The shared memory of the running block: its variables, and the dynamic part.
#pragma once

#include <cstddef>

#include "symbols.hpp"

namespace lamina::emulator {

inline constexpr std::size_t max_dynamic_shared_bytes = 1 << 20;

/// Poisons both parts for a new block. The dynamic part ends at a closed page, so an overrun faults.
void reset_shared_memory(const KernelSymbols& kernel, std::size_t dynamic_bytes);

std::byte* dynamic_shared_memory();

/// Whether the range lies within one variable, or within the dynamic part.
bool is_shared(const void* address, std::size_t bytes);

/// Whether the address is in the closed pages after the dynamic part.
bool is_past_dynamic_shared(const void* address);

}  // namespace lamina::emulator
