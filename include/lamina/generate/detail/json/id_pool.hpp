#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace lamina::detail::json {

/// A sorted set in an IdPool.
struct IdSet {
  std::uint32_t begin = 0, size = 0;

  bool empty() const { return size == 0; }
};

/// A stack of sets of ids. A set never changes, so a parser's position is copied without them.
class IdPool {
 public:
  /// Valid until the pool next grows.
  std::span<const std::uint32_t> operator[](IdSet set) const { return {ids_.data() + set.begin, set.size}; }

  bool contains(IdSet set, std::uint32_t id) const { return std::ranges::binary_search((*this)[set], id); }

  /// `visit` may add to the pool.
  template <class Visit>
  void for_each(IdSet set, Visit visit) const {
    for (std::uint32_t at = set.begin; at < set.begin + set.size; ++at) visit(std::uint32_t{ids_[at]});
  }

  /// The set of the ids that `fill` adds.
  template <class Fill>
  IdSet gather(Fill fill) {
    const std::uint32_t begin = size();
    fill();
    if (!std::is_sorted(ids_.begin() + begin, ids_.end())) std::sort(ids_.begin() + begin, ids_.end());
    ids_.erase(std::unique(ids_.begin() + begin, ids_.end()), ids_.end());
    return {begin, size() - begin};
  }

  void add(std::uint32_t id) { ids_.push_back(id); }

  /// The ids must not lie in this pool.
  IdSet add(std::span<const std::uint32_t> ids) {
    const std::uint32_t begin = size();
    ids_.insert(ids_.end(), ids.begin(), ids.end());
    return {begin, size() - begin};
  }

  template <class Keep>
  IdSet filter(IdSet set, Keep keep) {
    const std::uint32_t begin = size();
    for_each(set, [&](std::uint32_t id) {
      if (keep(id)) add(id);
    });
    return {begin, size() - begin};
  }

  /// `id` must be new to the set.
  IdSet with(IdSet set, std::uint32_t id) {
    const std::uint32_t begin = size();
    for_each(set, [&](std::uint32_t old) { add(old); });
    ids_.insert(std::lower_bound(ids_.begin() + begin, ids_.end(), id), id);
    return {begin, set.size + 1};
  }

  std::uint32_t size() const { return static_cast<std::uint32_t>(ids_.size()); }

  /// Forgets the sets made since the pool had this size.
  void shrink(std::uint32_t size) { ids_.resize(size); }

 private:
  std::vector<std::uint32_t> ids_;
};

}  // namespace lamina::detail::json
