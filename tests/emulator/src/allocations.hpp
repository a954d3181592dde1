// Device and pinned memory. Device pages are closed to all access except while the device works on them.
#pragma once

#include <cstddef>
#include <string>

namespace lamina::emulator {

enum class Space { pageable, pinned, device };

void* allocate(Space space, std::size_t bytes);
void deallocate(Space space, void* data);
std::size_t allocated_device_bytes();

/// Guard pages and recently freed allocations count as the space that they belong to.
Space space_of(const void* address);

/// Whether the range lies within one live allocation.
bool is_allocated(const void* address, std::size_t bytes);

/// Where an address lies, for a message.
std::string describe_address(const void* address);

/// Opens the closed device allocation that holds the address. False if there is none.
bool open_allocation(const void* address);

/// Opens a range for a copy or for cuBLAS, or else records a fault that names `user`.
bool open_range(const void* address, std::size_t bytes, const char* user);

/// Closes whatever is open, and records a fault if the bytes around an allocation have changed.
void close_allocations();

}  // namespace lamina::emulator
