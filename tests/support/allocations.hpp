#pragma once

#include <cstddef>

namespace lamina::test {

/// The calls of operator new and of mmap so far, on all threads.
std::size_t allocations();

}  // namespace lamina::test
