#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include <lamina/core/batch.hpp>

namespace lamina::detail {

/// When a step is worth the cost of recording it.
enum class Record {
  never,
  at_once,    ///< The recording replaces any other.
  on_repeat,  ///< When it comes a second time. A few such steps may take turns.
};

/// Runs a recurring step as one upload and one replay. Each run is begin(), then add() and assume(), then run().
/// What changes between runs (segment tables, ids, random numbers) is added, and arrives at a fixed address. What the
/// step takes for granted is assumed, and a recording serves only a run with the same assumptions.
template <Backend B>
class StepRecorder {
 public:
  using Segments = typename Batch<B>::Segments;

  /// Where added values lie in the upload.
  template <class T>
  struct Input {
    Index offset = 0;
    Index count = 0;
  };

  struct Table {
    Input<SegmentEntry> entries;
    Index first_segment = 0;
  };

  StepRecorder() = default;
  /// A copy starts with no recordings, as they name the buffers of the original's owner.
  StepRecorder(const StepRecorder& /*other*/) {}
  StepRecorder(StepRecorder&&) noexcept = default;
  StepRecorder& operator=(const StepRecorder& other) { return *this = StepRecorder(other); }
  StepRecorder& operator=(StepRecorder&&) noexcept = default;
  ~StepRecorder() = default;

  void begin() {
    staged_.clear();
    segments_.clear();
    assumed_.numbers.clear();
    assumed_.owners.clear();
  }

  template <std::ranges::contiguous_range Values, class T = std::ranges::range_value_t<Values>>
  Input<T> add(const Values& values) {
    const Input<T> input = reserve<T>(std::ssize(values));
    std::ranges::copy(std::as_bytes(std::span(values)), staged_.begin() + input.offset);
    return input;
  }

  /// Checks the states as making a Batch does. Their addresses and positions reach the step through the table, so
  /// other states of the same sizes and adapters may take their place.
  Table add_table(Segments segments) {
    const Table table{reserve<SegmentEntry>(std::ssize(segments)), std::ssize(segments_)};
    Batch<B>::describe(segments, [&](Index at, const SegmentEntry& entry) {
      std::memcpy(staged_.data() + table.entries.offset + at * sizeof(entry), &entry, sizeof(entry));
    });
    segments_.insert(segments_.end(), segments.begin(), segments.end());
    assume_shapes(segments);
    return table;
  }

  Table add_table(State<B>& state, Index rows) {
    const Segment<State<B>> only{&state, rows};
    return add_table({&only, 1});
  }

  void assume(Index number) { note(number); }

  /// The step reads or writes exactly this memory.
  template <class T>
  void assume(BasicView<typename B::Memory, T> view) {
    note(reinterpret_cast<std::intptr_t>(view.data()), view.rows(), view.cols(), view.stride());
  }

  /// The object is kept alive, so that no other can take its address and pass for it.
  void assume(std::shared_ptr<const void> owner) {
    if constexpr (kReplays) assumed_.owners.push_back(std::move(owner));
  }

  /// `step` follows the rules of op::Replay.
  void run(Context<B>& ctx, [[maybe_unused]] Record when, FunctionRef<void()> step) {
    if (uploaded_.size() < std::ssize(staged_)) {
      known_.clear();
      uploaded_ = Tensor<B, std::byte>(1, std::ssize(staged_));
    }
    ctx.write(uploaded_.slice_cols(0, std::ssize(staged_)), staged_);
    if constexpr (kReplays) {
      if (when != Record::never && !ctx.observed()) {
        const bool seen = bring_to_front(when == Record::at_once ? 1 : kMostKnown);
        if (seen || when == Record::at_once) return ctx.replay(known_.front().recording, step);
      }
    }
    step();
  }

  /// Inside the step: added values, as one row.
  template <class T>
  View<B, T> operator[](Input<T> input) const {
    return {reinterpret_cast<const T*>(uploaded_.data() + input.offset), 1, input.count};
  }

  /// Inside the step: the batch of an added table.
  Batch<B> batch(Context<B>& ctx, const Table& table, Cut cut = {}) const {
    return {ctx, segments_of(table), (*this)[table.entries].data(), cut};
  }

  /// After the step, whose host code a replay skips.
  void advance(const Table& table) const { Batch<B>::advance(segments_of(table)); }

 private:
  static constexpr bool kReplays = Implements<B, op::Replay>;
  static constexpr Index kMostKnown = 4;
  static constexpr Index kAlignment = 16;

  struct Assumptions {
    std::vector<Index> numbers;
    std::vector<std::shared_ptr<const void>> owners;

    bool operator==(const Assumptions&) const = default;
  };

  struct Known {
    Assumptions assumed;
    Recording recording;
  };

  void note([[maybe_unused]] auto... numbers) {
    if constexpr (kReplays) (assumed_.numbers.push_back(static_cast<Index>(numbers)), ...);
  }

  template <class T>
  Input<T> reserve(Index count) {
    const Input<T> input{round_up(std::ssize(staged_), kAlignment), count};
    staged_.resize(input.offset + count * sizeof(T));
    note(input.offset, count);
    return input;
  }

  /// All that operations learn of a batch on the host, and size their grids by.
  void assume_shapes(Segments segments) {
    for (const auto& [state, rows] : segments) {
      note(rows, std::bit_cast<std::uint32_t>(state->adapter_scale()));
      assume(state->adapter());
    }
    for (Index layer = 0; kReplays && layer < Batch<B>::layers(segments); ++layer) {
      const CacheView<B> cache = Batch<B>::layer(segments, {}, layer);
      note(cache.shape.heads, cache.shape.head_dim, cache.shape.window, cache.dtype, cache.most_slots,
           cache.long_streams, cache.shape.value_dim, cache.shape.keys_are_values, cache.shape.memory_rows);
    }
  }

  Segments segments_of(const Table& table) const {
    return Segments(segments_).subspan(table.first_segment, table.entries.count);
  }

  /// Puts this run's assumptions first, and says whether they were known. If not, the longest unused may have to go.
  bool bring_to_front(Index most) {
    auto found = std::ranges::find(known_, assumed_, &Known::assumed);
    const bool seen = found != known_.end();
    if (!seen) {
      if (std::ssize(known_) < most) known_.emplace_back();
      found = known_.end() - 1;
      found->recording = {};
      found->assumed = assumed_;
    }
    std::rotate(known_.begin(), found, found + 1);
    return seen;
  }

  std::vector<std::byte> staged_;
  Tensor<B, std::byte> uploaded_;  // Only uploads write it, as a kernel may read a table before earlier kernels end.
  std::vector<Segment<State<B>>> segments_;
  Assumptions assumed_;
  std::vector<Known> known_;  // The last used comes first.
};

}  // namespace lamina::detail
