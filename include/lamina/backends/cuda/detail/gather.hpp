#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <lamina/backends/cuda/elementwise.hpp>
#include <lamina/core/detail/fused_ops.hpp>

namespace lamina {
namespace detail::gpu {

/// Sums a row of each of up to Most tables, in their order. For one table and no ids, row r stands for id r.
template <class T, int Most>
struct Gathering {
  struct Table {
    const T* first = nullptr;
    Index offset = 0;
    Index entries = 0;
  };

  Rows<float> y;
  Rows<const TokenId> ids;
  Index stride = 0;
  int count = 0;
  bool accumulate = false;
  Table tables[Most];

  __device__ __forceinline__ bool holds(int table, Index id) const {
    return static_cast<std::uint64_t>(id) < static_cast<std::uint64_t>(tables[table].entries);
  }

  __device__ __forceinline__ void operator()(Index row, Index col) const {
    // Nothing branches, so that all the ids are in flight together, and then all the values.
    Index found[Most];
#pragma unroll
    for (int at = 0; at < Most; ++at) found[at] = Most > 1 || ids.data != nullptr ? ids[row][min(at, count - 1)] : row;
    T values[Most];
#pragma unroll
    for (int at = 0; at < Most; ++at) {
      found[at] += tables[at].offset;
      values[at] = holds(at, found[at]) ? tables[at].first[found[at] * stride + col] : T{};
    }
    float sum = accumulate ? y[row][col] : -0.0F;
#pragma unroll
    for (int at = 0; at < Most; ++at) sum += at >= count ? -0.0F : holds(at, found[at]) ? widen(values[at]) : NAN;
    y[row][col] = sum;
  }
};

/// The `count` tables have one type.
template <int Most>
void gather(Queue& queue, bool accumulate, DeviceView<> y, auto lookup_of, Index count, Rows<const TokenId> ids) {
  const Matrix& layout = *lookup_of(0).table;
  visit_weight_type(layout.dtype(), [&]<class T>(T) {
    Gathering<T, Most> gathering{rows_of(y), ids, layout.depth(), static_cast<int>(count), accumulate};
    for (Index at = 0; at < count; ++at) {
      const Lookup<Matrix> lookup = lookup_of(at);
      if (!lookup.table->dense()) refuse_quantised_table();
      gathering.tables[at] = {lookup.table->dense_rows<T>().data, lookup.offset, lookup.table->rows()};
    }
    for_each(queue, y.rows(), y.cols(), gathering);
  });
}

/// Without ids, the rows from the offset on.
inline void gather(Queue& queue, op::GatherRows op, DeviceView<> y, const Matrix& table, Rows<const TokenId> ids) {
  gather<1>(queue, op.accumulate, y, [&](Index /*column*/) { return Lookup{&table, op.offset}; }, 1, ids);
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::GatherRows op, MutableView<Cuda> y, const Cuda::Matrix& table,
                View<Cuda, TokenId> ids) {
  detail::gpu::gather(cuda, op, y, table, detail::gpu::rows_of(ids));
}

inline void run(Cuda& cuda, detail::SumRows op, MutableView<Cuda> y,
                FunctionRef<detail::Lookup<Cuda::Matrix>(Index)> lookup_of, View<Cuda, TokenId> ids) {
  constexpr int most = 16;
  for (Index first = 0, count = 0; first < ids.cols(); first += count) {
    const auto lookup_from_first = [&](Index at) { return lookup_of(first + at); };
    const Index room = std::min<Index>(most, ids.cols() - first);
    for (count = 1; count < room && lookup_from_first(count).table->dtype() == lookup_of(first).table->dtype();)
      ++count;
    detail::gpu::gather<most>(cuda, op.accumulate || first > 0, y, lookup_from_first, count,
                              detail::gpu::rows_of(ids.slice_cols(first, count)));
  }
}

}  // namespace lamina
