#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include "allocations.hpp"
#include "device.hpp"

namespace lamina::emulator {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t guard_bytes = 1 << 20;
constexpr std::size_t quarantine_length = 1024;

constexpr std::size_t most_remembered_bytes = 64 << 10;

enum class Access { none, read, write };

/// A guard, whole pages with the data as near to their end as alignment allows, and another guard.
struct Allocation {
  Space space;
  char* pages;
  std::size_t page_bytes;
  char* data;
  std::size_t bytes;
  bool poisoned = false;
  Access access = Access::none;
  bool freed = false;
  /// The first kernel to write here since the device last ran dry of kernels; before `Heap::settled` if none has.
  std::size_t first_writer = 0;
  std::vector<char> settled_bytes;  ///< what it held then, if it is small

  char* start() const { return pages - guard_bytes; }
  std::size_t mapped_bytes() const { return page_bytes + 2 * guard_bytes; }

  /// Poison goes in at the first use, so an allocation that is never used takes no memory.
  bool unprotect(Access wanted) {
    if (!std::exchange(poisoned, true)) {
      if (::mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) != 0) return false;
      std::memset(pages, poison, page_bytes);
    }
    return ::mprotect(pages, page_bytes, wanted == Access::write ? PROT_READ | PROT_WRITE : PROT_READ) == 0;
  }
};

struct Heap {
  std::map<const char*, Allocation> by_end;
  std::vector<Allocation*> open;
  std::deque<Allocation*> quarantine;  ///< freed, but still reserved so that a late use faults
  std::size_t device_bytes = 0;
  std::size_t kernel = 1;   ///< the number of the one that is running
  std::size_t settled = 1;  ///< those before this number have surely ended
};

Heap& heap() { return immortal<Heap>(); }

std::size_t round_up(std::size_t value, std::size_t step) { return (value + step - 1) / step * step; }

Allocation* find(const void* address) {
  const auto* at = static_cast<const char*>(address);
  const auto next = heap().by_end.upper_bound(at);
  return next != heap().by_end.end() && at >= next->second.start() ? &next->second : nullptr;
}

void* reserve(void* where, std::size_t bytes) {
  return ::mmap(where, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (where ? MAP_FIXED : 0), -1, 0);
}

bool is_poison(const char* begin, const char* end) {
  return begin == end || (*begin == static_cast<char>(poison) && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
}

bool is_unsettled(const Allocation& a) { return a.first_writer >= heap().settled; }

bool open(Allocation& a, Access wanted) {
  if (a.space != Space::device || a.freed || a.access >= wanted || !a.unprotect(wanted)) return false;
  if (std::exchange(a.access, wanted) == Access::none) heap().open.push_back(&a);
  return true;
}

/// Is called before the write.
void note_write(Allocation& a) {
  if (is_unsettled(a)) return;
  a.first_writer = heap().kernel;
  if (a.bytes <= most_remembered_bytes) a.settled_bytes.assign(a.data, a.data + a.bytes);
}

/// A small allocation may hold a table beside what kernels write, so there only a word that has changed counts.
bool may_be_in_flight(const Allocation& a, const char* address) {
  if (!is_unsettled(a) || a.first_writer == heap().kernel) return false;
  const auto offset = static_cast<std::size_t>(address - a.data);
  if (offset >= a.settled_bytes.size()) return true;
  return std::memcmp(address, &a.settled_bytes[offset], std::min<std::size_t>(4, a.bytes - offset)) != 0;
}

}  // namespace

void* allocate(Space space, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const std::size_t taken = space == Space::device ? heap().device_bytes : 0;
  const std::size_t limit = space == Space::device ? device().settings.memory_limit : Settings{}.memory_limit;
  require(bytes <= limit && taken <= limit - bytes, cudaErrorMemoryAllocation);

  Allocation fresh{.space = space, .page_bytes = round_up(bytes, ::getpagesize()), .bytes = bytes};
  void* start = reserve(nullptr, fresh.mapped_bytes());
  require(start != MAP_FAILED, cudaErrorMemoryAllocation);
  fresh.pages = static_cast<char*>(start) + guard_bytes;
  fresh.data = fresh.pages + fresh.page_bytes - round_up(bytes, alignment);
  require(space == Space::device || fresh.unprotect(Access::write), cudaErrorMemoryAllocation);
  if (space == Space::device) heap().device_bytes += bytes;
  heap().by_end.emplace(fresh.start() + fresh.mapped_bytes(), fresh);
  heap().open.reserve(std::bit_ceil(heap().by_end.size()));  // a signal handler appends to it
  ++device().counters.allocations;
  return fresh.data;
}

void deallocate(Space space, void* data) {
  Allocation* allocation = find(data);
  require(allocation && allocation->data == data && allocation->space == space && !allocation->freed);
  allocation->freed = true;
  allocation->settled_bytes = std::vector<char>();
  reserve(allocation->pages, allocation->page_bytes);
  if (space == Space::device) heap().device_bytes -= allocation->bytes;

  heap().quarantine.push_back(allocation);
  if (heap().quarantine.size() <= quarantine_length) return;
  const Allocation oldest = *heap().quarantine.front();
  heap().quarantine.pop_front();
  ::munmap(oldest.start(), oldest.mapped_bytes());
  heap().by_end.erase(oldest.start() + oldest.mapped_bytes());
}

std::size_t allocated_device_bytes() { return heap().device_bytes; }

Space space_of(const void* address) {
  const Allocation* allocation = find(address);
  return allocation ? allocation->space : Space::pageable;
}

bool is_allocated(const void* address, std::size_t bytes) {
  const Allocation* allocation = find(address);
  if (!allocation || allocation->freed) return false;
  const auto offset = static_cast<std::size_t>(static_cast<const char*>(address) - allocation->data);
  return offset <= allocation->bytes && bytes <= allocation->bytes - offset;
}

std::string describe_address(const void* address) {
  const Allocation* allocation = find(address);
  if (!allocation) return address_text(address) + ", which is in no allocation";
  return "offset " + std::to_string(static_cast<const char*>(address) - allocation->data) + " of a " +
         (allocation->freed ? "freed " : "") + (allocation->space == Space::device ? "device" : "pinned") +
         " allocation of " + std::to_string(allocation->bytes) + " bytes";
}

Touch open_for_kernel(const void* address, bool overlapping) {
  Allocation* a = find(address);
  if (!a) return Touch::outside;
  const auto* at = static_cast<const char*>(address);
  if (at < a->pages || at >= a->pages + a->page_bytes) return Touch::outside;
  // A write to a closed allocation comes here twice: once to open it for reading, and again since that is not enough.
  const bool writes = a->access != Access::none || (!overlapping && is_unsettled(*a));
  if (!open(*a, writes ? Access::write : Access::read)) return Touch::outside;
  if (writes) note_write(*a);
  if (overlapping && writes) return Touch::early_write;
  return overlapping && may_be_in_flight(*a, at) ? Touch::early_read : Touch::allowed;
}

void begin_kernel(bool early) {
  close_allocations();
  ++heap().kernel;
  if (!early) settle_kernels();
}

void settle_kernels() { heap().settled = ++heap().kernel; }

void note_kernel_write(const void* address) {
  if (Allocation* a = find(address)) note_write(*a);
}

bool open_range(const void* address, std::size_t bytes, const char* user) {
  if (!is_allocated(address, bytes)) {
    record_fault(cudaErrorIllegalAddress,
                 std::string(user) + " needs " + std::to_string(bytes) + " bytes at " + describe_address(address));
    return false;
  }
  open(*find(address), Access::write);
  return true;
}

void close_allocations() {
  for (Allocation* a : heap().open) {
    if (a->access == Access::write &&
        (!is_poison(a->pages, a->data) || !is_poison(a->data + a->bytes, a->pages + a->page_bytes))) {
      record_fault(cudaErrorIllegalAddress,
                   "a kernel wrote just outside a device allocation of " + std::to_string(a->bytes) + " bytes");
      std::memset(a->pages, poison, a->page_bytes);
    }
    ::mprotect(a->pages, a->page_bytes, PROT_NONE);
    a->access = Access::none;
  }
  heap().open.clear();
}

}  // namespace lamina::emulator
