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

enum class Touch { allowed, outside, early_read, early_write };

/// Opens the device allocation that a kernel's access failed on, and judges the access. An `overlapping` thread has
/// started early and not yet waited: it may write nothing, and read nothing that earlier kernels may still be writing.
Touch open_for_kernel(const void* address, bool overlapping);

/// Closes every allocation, so that the kernel's first read and first write of each are seen.
void begin_kernel(bool early);

/// Notes that all kernels so far have ended, as they have before a copy starts or the host's wait ends.
void settle_kernels();

/// For cuBLAS, whose output is that of a kernel. The range must be open, and not yet written.
void note_kernel_write(const void* address);

/// Opens a range for a copy or for cuBLAS, or else records a fault that names `user`.
bool open_range(const void* address, std::size_t bytes, const char* user);

/// Closes whatever is open, and records a fault if the bytes around an allocation have changed.
void close_allocations();

}  // namespace lamina::emulator
