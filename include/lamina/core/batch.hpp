#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include <lamina/core/cache_view.hpp>
#include <lamina/core/context.hpp>
#include <lamina/core/state.hpp>

namespace lamina {
namespace detail {

template <Backend B>
class StepRecorder;

template <Backend B>
class LoneStream;

/// Whether a step ends before its input does.
struct Cut {
  bool value = false;
};

}  // namespace detail

/// The consecutive rows that one stream has in a step.
template <class StreamState>
struct Segment {
  StreamState* state = nullptr;
  Index rows = 0;
};

/// One step of one or more streams. Making it checks the states and shows it to the context; the states move on only
/// at advance(), so a step that throws leaves them as they were.
template <Backend B>
class Batch {
 public:
  using Segments = std::span<const Segment<State<B>>>;

  /// `segments` must outlive the batch.
  Batch(Context<B>& ctx, Segments segments) : ctx_(ctx), segments_(segments) { begin(); }
  Batch(Context<B>& ctx, State<B>& state, Index rows) : ctx_(ctx), only_{&state, rows}, segments_(&only_, 1) {
    begin();
  }
  Batch(Context<B>& ctx, State<B>& state, Index rows, detail::Cut cut) : Batch(ctx, state, rows) {
    table_.cut = cut.value;
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() { ctx_.batch_ = outer_; }

  Segments segments() const { return segments_; }
  const SegmentTable<B>& table() const { return table_; }
  Index rows() const { return table_.rows; }

  /// The caches of one attention layer.
  CacheView<B> layer(Index index) const { return layer(segments_, table_, index); }

  /// Ends the step.
  void advance() {
    if (std::exchange(advanced_, true)) throw InputError("a batch advances its states once");
    advance(segments_);
  }

 private:
  friend class detail::StepRecorder<B>;
  friend class detail::LoneStream<B>;

  /// For segments whose described entries are already in backend memory.
  Batch(Context<B>& ctx, Segments segments, const SegmentEntry* entries, detail::Cut cut = {})
      : ctx_(ctx), segments_(segments) {
    show(entries);
    table_.cut = cut.value;
  }

  static Index layers(Segments segments) { return segments.front().state->plan().layers(); }

  static CacheView<B> layer(Segments segments, const SegmentTable<B>& table, Index index) {
    if (index < 0 || index >= layers(segments)) {
      throw InputError("the state has ", layers(segments), " layers and no layer ", index,
                       "; was it made by another model?");
    }
    Index most_slots = 0;
    for (const auto& segment : segments) most_slots = std::max(most_slots, segment.state->plan().most_slots(index));
    const auto& first = segments.front().state->plan();
    const auto forgot = [&](const auto& segment) { return segment.state->cache_.layer(index).remembered == 0; };
    if (first.shapes()[index].memory_rows != 0 && std::ranges::any_of(segments, forgot))
      throw InputError("a stream has no memory to attend to; call remember() first");
    return {table, index, first.shapes()[index], first.dtype(), most_slots, first.is_long(index)};
  }

  static void advance(Segments segments) {
    for (const auto& segment : segments) segment.state->position_ += segment.rows;
  }

  static void check(Segments segments, const Segment<State<B>>& segment) {
    const State<B>* state = segment.state;
    if (state == nullptr) throw InputError("a segment has no state");
    if (segment.rows <= 0 || segment.rows > state->step_rows()) {
      throw InputError("a stream has ", segment.rows, " rows in a step; its state takes 1 to ", state->step_rows());
    }
    state->check_room(segment.rows);
    const auto& first = segments.front().state->plan();
    if (state->plan().dtype() != first.dtype() || state->plan().shapes() != first.shapes()) {
      throw InputError("the states of one step must come from one model and one precision");
    }
    for (Index layer = 0; state->capacity() != first.capacity() && layer < layers(segments); ++layer) {
      if (state->plan().is_long(layer) == first.is_long(layer)) continue;
      throw InputError(
          "states of capacity ", first.capacity(), " and ", state->capacity(),
          " cannot share a step: LongRoPE has other factors past original_max_position_embeddings, which is ",
          first.shapes()[layer].short_capacity);
    }
    if (std::any_of(segments.data(), &segment, [&](const auto& earlier) { return earlier.state == state; })) {
      throw InputError("a state appears twice in one step");
    }
  }

  /// Checks the segments, makes room, and calls `put(index, entry)` for each. From here on their slots count as
  /// overwritten.
  static void describe(Segments segments, auto put) {
    if (segments.empty()) throw InputError("a step needs at least one stream");
    for (const auto& segment : segments) check(segments, segment);
    for (const auto& [state, rows] : segments) state->grow_by(rows);
    for (Index index = 0, first_row = 0; const auto& [state, rows] : segments) {
      put(index++, SegmentEntry{first_row, rows, state->position_, state->cache_.directory()});
      first_row += rows;
      state->written_ = std::max(state->written_, state->position_ + rows);
    }
  }

  void begin() {
    const Index count = std::ssize(segments_);
    const HostTensor<SegmentEntry> entries = ctx_.template host_tensor<SegmentEntry>(count, 1);
    describe(segments_, [&](Index index, const SegmentEntry& entry) { entries.data()[index] = entry; });
    if (count > 1) storage_ = ctx_.template tensor<SegmentEntry>(count, 1);
    const auto target = (count > 1 ? storage_ : segments_.front().state->entry_).view();
    ctx_.write(target, entries.span());
    show(target.data());
  }

  void show(const SegmentEntry* entries) {
    table_ = {entries, std::ssize(segments_)};
    for (const auto& segment : segments_) {
      table_.rows += segment.rows;
      table_.most_rows = std::max(table_.most_rows, segment.rows);
    }
    outer_ = std::exchange(ctx_.batch_, this);
  }

  Context<B>& ctx_;
  Segment<State<B>> only_;
  Segments segments_;
  Tensor<B, SegmentEntry> storage_;
  SegmentTable<B> table_;
  const Batch* outer_ = nullptr;
  bool advanced_ = false;
};

namespace detail {

/// Whether the streams all use one adapter at one scale.
bool share_adapter(const auto& segments) {
  const auto& first = *segments.front().state;
  return std::ranges::all_of(segments, [&](const auto& segment) {
    return segment.state->adapter() == first.adapter() && segment.state->adapter_scale() == first.adapter_scale();
  });
}

}  // namespace detail

/// While it lives, projections take all their rows for those of one stream, and so use its adapter.
template <Backend B>
class detail::LoneStream {
 public:
  LoneStream(Context<B>& ctx, const Segment<State<B>>& segment)
      : segment_(segment), batch_(ctx, {&segment_, 1}, nullptr) {}

 private:
  Segment<State<B>> segment_;
  Batch<B> batch_;
};

}  // namespace lamina
