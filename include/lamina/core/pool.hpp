#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <map>
#include <mutex>
#include <vector>

#include <lamina/core/detail/lifetime.hpp>
#include <lamina/core/memory.hpp>

namespace lamina {

/// Keeps the blocks of dead tensors for the next ones, so that a repeated step allocates nothing.
/// Tensors share its ownership and may die on any thread. AddressSanitizer reports a use of an idle host block.
template <Memory M>
class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { trim(); }

  /// A block of at least `bytes`, with undefined content.
  void* take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    Shelf& shelf = shelves_[size_class(bytes)];
    if (shelf.idle.empty()) {
      shelf.idle.reserve(shelf.blocks + 1);  // So that give_back cannot fail.
      shelf.idle.push_back(M::allocate(size_class(bytes)));
      ++shelf.blocks;
    }
    void* block = shelf.idle.back();
    shelf.idle.pop_back();
    set_idle(block, size_class(bytes), false);
    return block;
  }

  /// Keeps a block that `take` gave for the same `bytes`.
  void give_back(void* block, std::size_t bytes) noexcept {
    set_idle(block, size_class(bytes), true);
    const std::scoped_lock lock(mutex_);
    shelves_.find(size_class(bytes))->second.idle.push_back(block);
  }

  /// Releases the blocks that no tensor is using.
  void trim() noexcept {
    const std::scoped_lock lock(mutex_);
    for (auto& [bytes, shelf] : shelves_) {
      for (void* block : shelf.idle) {
        set_idle(block, bytes, false);  // Or the poison would outlast an unmapping, and fall on the next mapping.
        M::release(block, bytes);
      }
      shelf.blocks -= shelf.idle.size();
      shelf.idle.clear();
    }
  }

 private:
  struct Shelf {
    std::vector<void*> idle;
    std::size_t blocks = 0;
  };

  /// Two sizes an octave.
  static std::size_t size_class(std::size_t bytes) {
    const std::size_t step = std::max<std::size_t>(256, std::bit_floor(bytes) / 2);
    return (bytes + step - 1) / step * step;
  }

  static void set_idle(void* block, std::size_t bytes, bool idle) noexcept {
    if (std::same_as<M, HostMemory>) detail::set_poisoned(block, bytes, idle);
  }

  std::mutex mutex_;
  std::map<std::size_t, Shelf> shelves_;
};

}  // namespace lamina
