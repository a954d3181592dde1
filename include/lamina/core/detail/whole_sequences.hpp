#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <lamina/core/context.hpp>
#include <lamina/core/detail/cache_plan.hpp>

namespace lamina::detail {

/// One step that holds all the rows of some sequences. No layer looks at its keys again, so the layers take turns in
/// one cache, which comes from the context's pool.
template <Backend B>
class WholeSequences {
 public:
  /// `shapes` are those of all the layers.
  WholeSequences(Context<B>& ctx, std::span<const Index> lengths, Index rows, const auto& shapes)
      : dtype_(cache_type(ctx.precision(), ctx.cache_format())), table_(measured(lengths, rows)) {
    const auto bytes_for = [&](Index length) {
      CacheBytes most;
      for (const CacheShape& shape : shapes) {
        const CacheBytes own(shape, slots_for(length), dtype_);
        most.keys = std::max(most.keys, own.keys);
        most.values = std::max(most.values, own.values);
      }
      return most;
    };
    for (const CacheShape& shape : shapes) {
      check_cache_shape<B>(shape);
      check_positions(shape, lengths);
      if (shape.keys_are_values != shapes.front().keys_are_values)
        throw InputError("layers with and without values of their own cannot share a cache; give them a state");
    }
    Index bytes = 0;
    for (const Index length : lengths) bytes += bytes_for(length).both();
    storage_ = ctx.template tensor<std::byte>(1, bytes);

    const HostTensor<CacheLayer> layers = ctx.template host_tensor<CacheLayer>(1, table_.count);
    std::byte* next = storage_.data();
    for (Index at = 0; at < table_.count; next += bytes_for(lengths[at++]).both()) {
      layers.data()[at] = bytes_for(lengths[at]).layer_at(next, slots_for(lengths[at]));
    }
    layers_ = ctx.upload(layers.span(), 1);
    const HostTensor<SegmentEntry> entries = ctx.template host_tensor<SegmentEntry>(1, table_.count);
    for (Index at = 0, first_row = 0; at < table_.count; first_row += lengths[at++]) {
      entries.data()[at] = {first_row, lengths[at], 0, layers_.data() + at};
    }
    entries_ = ctx.upload(entries.span(), 1);
    table_.entries = entries_.data();
  }

  CacheView<B> cache(const CacheShape& shape) const {
    return {table_, 0, shape, dtype_, slots_for(table_.most_rows), is_long(shape, table_.most_rows)};
  }

 private:
  static SegmentTable<B> measured(std::span<const Index> lengths, Index rows) {
    if (lengths.empty()) throw InputError("there are no sequences to encode");
    SegmentTable<B> table{.count = std::ssize(lengths)};
    for (const Index length : lengths) {
      if (length <= 0 || length > rows) throw InputError("a sequence has ", length, " rows; expected 1 to ", rows);
      table.rows += length;
      table.most_rows = std::max(table.most_rows, length);
    }
    if (table.rows != rows) throw InputError("the sequences have ", table.rows, " rows in all, and the input ", rows);
    return table;
  }

  static bool is_long(const CacheShape& shape, Index length) {
    return shape.short_capacity > 0 && length > shape.short_capacity;
  }

  void check_positions(const CacheShape& shape, std::span<const Index> lengths) const {
    if (shape.max_positions > 0) check_dynamic_rope(shape.max_positions, 0, table_.most_rows);
    if (is_long(shape, table_.most_rows) == is_long(shape, std::ranges::min(lengths))) return;
    throw InputError("sequences of ", std::ranges::min(lengths), " and ", table_.most_rows,
                     " rows cannot share a call: LongRoPE has other factors past ", shape.short_capacity);
  }

  DType dtype_;
  SegmentTable<B> table_;
  Tensor<B, std::byte> storage_;
  Tensor<B, CacheLayer> layers_;
  Tensor<B, SegmentEntry> entries_;
};

}  // namespace lamina::detail
