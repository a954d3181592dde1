#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include <sys/mman.h>

#include "device.hpp"
#include "shared_memory.hpp"

namespace lamina::emulator {
namespace {

constexpr std::size_t part_alignment = 16, part_guard_bytes = 1 << 20;

const KernelSymbols* running_kernel = nullptr;
std::span<char> dynamic_part, part_guard;

bool holds(std::span<const char> part, const void* address, std::size_t bytes) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(part.data());
  return offset <= part.size() && bytes <= part.size() - offset;
}

std::span<char> map_with_guard() {
  void* start =
      ::mmap(nullptr, max_dynamic_shared_bytes + part_guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || ::mprotect(start, max_dynamic_shared_bytes, PROT_READ | PROT_WRITE) != 0)
    throw std::bad_alloc();
  return {static_cast<char*>(start) + max_dynamic_shared_bytes, part_guard_bytes};
}

}  // namespace

void reset_shared_memory(const KernelSymbols& kernel, std::size_t dynamic_bytes) {
  if (part_guard.empty()) part_guard = map_with_guard();
  running_kernel = &kernel;
  dynamic_part = {part_guard.data() - (dynamic_bytes + part_alignment - 1) / part_alignment * part_alignment,
                  dynamic_bytes};
  std::memset(dynamic_part.data(), poison, dynamic_bytes);
  for (const std::span<char> variable : kernel.shared) std::memset(variable.data(), poison, variable.size());
}

std::byte* dynamic_shared_memory() { return reinterpret_cast<std::byte*>(dynamic_part.data()); }

bool is_shared(const void* address, std::size_t bytes) {
  const auto within = [&](std::span<const char> part) { return holds(part, address, bytes); };
  return within(dynamic_part) || std::ranges::any_of(running_kernel->shared, within);
}

bool is_past_dynamic_shared(const void* address) { return holds(part_guard, address, 1); }

}  // namespace lamina::emulator
