#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/ops.hpp>
#include <lamina/core/pool.hpp>

namespace lamina::detail {

/// What the backends that compute in host memory share: a pool, and the operations that do no real arithmetic.
class HostBackend {
 public:
  using Memory = HostMemory;
  static constexpr bool kAttentionVariants = true;

  const std::shared_ptr<Pool<HostMemory>>& pool() const { return pool_; }

  friend void run(HostBackend& /*host*/, op::Upload /*op*/, void* to, std::span<const std::byte> from) {
    HostMemory::copy(to, from.data(), from.size());
  }

  friend void run(HostBackend& /*host*/, op::Download /*op*/, std::span<std::byte> to, const void* from) {
    HostMemory::copy(to.data(), from, to.size());
  }

  /// Host operations are complete when they return.
  friend void run(HostBackend& /*host*/, op::Synchronize /*op*/) {}

  friend void run(HostBackend& /*host*/, op::RefuseNan op, HostView<TokenId> /*ids*/, HostView<const float> x) {
    for (Index row = 0; row < x.rows(); ++row) {
      if (op.or_infinity) {
        check_result(x.row(row));
      } else if (holds_nan(x.row(row))) {
        refuse_nan();
      }
    }
  }

  friend void run(HostBackend& /*host*/, op::Mark /*op*/, HostView<> marks, HostView<const TokenId> ids) {
    for (Index row = 0; row < ids.rows(); ++row) {
      for (const TokenId id : ids.row(row)) {
        if (id >= 0 && id < marks.cols()) marks.row(row)[id] = 1.0F;
      }
    }
  }

  friend void run(HostBackend& /*host*/, op::Positions /*op*/, HostView<TokenId> ids,
                  const BasicSegmentTable<HostMemory>& table) {
    for (const SegmentEntry& segment : std::span(table.entries, table.count)) {
      for (Index at = 0; at < segment.rows; ++at)
        ids.row(segment.first_row + at)[0] = position_id(segment.position + at);
    }
  }

 private:
  std::shared_ptr<Pool<HostMemory>> pool_ = std::make_shared<Pool<HostMemory>>();
};

using HostInput = HostView<const float>;
using HostCache = BasicCacheView<HostMemory>;
using HostSegments = BasicSegmentTable<HostMemory>;
using HostBias = BasicDistanceBias<HostMemory>;

inline std::span<const SegmentEntry> entries_of(const HostSegments& table) {
  return {table.entries, static_cast<std::size_t>(table.count)};
}

}  // namespace lamina::detail
