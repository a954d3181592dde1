#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

#include <sys/mman.h>
#include <unistd.h>

#include <lamina/core/error.hpp>

namespace lamina {

/// Where a backend keeps its tensors. Blocks are aligned to 64 bytes; the copies return when they are complete,
/// and see all work that contexts were given before.
template <class M>
concept Memory = requires(void* block, const void* source, std::size_t bytes) {
  { M::allocate(bytes) } -> std::same_as<void*>;
  { M::release(block, bytes) } noexcept;
  M::copy_from_host(block, source, bytes);
  M::copy(block, source, bytes);
};

/// Ordinary memory. Large blocks are asked for as huge pages, which streaming reads need to reach the bandwidth.
class HostMemory {
 public:
  static void* allocate(std::size_t bytes) {
    void* block = bytes < kHugePage ? ::operator new(bytes, kAlignment, std::nothrow) : map(bytes);
    if (block == nullptr) throw ResourceError("out of memory: cannot allocate ", bytes, " bytes");
    return block;
  }

  static void release(void* block, std::size_t bytes) noexcept {
    if (bytes < kHugePage) {
      ::operator delete(block, kAlignment);
    } else {
      ::munmap(block, bytes);
    }
  }

  static void copy(void* to, const void* from, std::size_t bytes) {
    if (bytes != 0) std::memcpy(to, from, bytes);
  }
  static void copy_from_host(void* to, const void* from, std::size_t bytes) { copy(to, from, bytes); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;

  /// Maps a huge page too much, and unmaps what lies around the aligned block.
  static void* map(std::size_t bytes) {
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    const std::size_t kept = (bytes + page - 1) / page * page;
    void* mapped = ::mmap(nullptr, kept + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePage;
    std::byte* block = static_cast<std::byte*>(mapped) + lead;
    if (lead != 0) ::munmap(mapped, lead);
    ::munmap(block + kept, kHugePage - lead);
#ifdef MADV_HUGEPAGE
    ::madvise(block, kept, MADV_HUGEPAGE);
#endif
    return block;
  }
};

}  // namespace lamina
