#pragma once

#include <cstddef>

namespace example {

/// The calls of operator new and of mmap so far, on all threads. Link allocations.cpp with -Wl,--wrap=mmap.
std::size_t allocations();

}  // namespace example
