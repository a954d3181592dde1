#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include <lamina/core/cache_view.hpp>
#include <lamina/core/context.hpp>
#include <lamina/core/state.hpp>

namespace lamina {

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
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() { ctx_.batch_ = outer_; }

  Segments segments() const { return segments_; }
  const SegmentTable<B>& table() const { return table_; }
  Index rows() const { return table_.rows; }

  /// The caches of one attention layer.
  CacheView<B> layer(Index index) const {
    const auto& first = segments_.front().state->cache_;
    if (index < 0 || index >= std::ssize(first.shapes())) {
      throw InputError("the state has ", first.shapes().size(), " layers and no layer ", index,
                       "; was it made by another model?");
    }
    Index most_slots = 0;
    for (const auto& segment : segments_) most_slots = std::max(most_slots, segment.state->cache_.slots(index));
    return {table_, index, first.shapes()[index], first.dtype(), most_slots};
  }

  /// Ends the step.
  void advance() {
    if (std::exchange(advanced_, true)) throw InputError("a batch advances its states once");
    for (const auto& segment : segments_) segment.state->position_ += segment.rows;
  }

 private:
  void check(const Segment<State<B>>& segment) const {
    const State<B>* state = segment.state;
    if (state == nullptr) throw InputError("a segment has no state");
    if (segment.rows <= 0 || segment.rows > state->step_rows()) {
      throw InputError("a stream has ", segment.rows, " rows in a step; its state takes 1 to ", state->step_rows());
    }
    state->check_room(segment.rows);
    const auto& first = segments_.front().state->cache_;
    if (state->cache_.dtype() != first.dtype() || state->cache_.shapes() != first.shapes()) {
      throw InputError("the states of one step must come from one model and one precision");
    }
    if (std::any_of(segments_.data(), &segment, [&](const auto& earlier) { return earlier.state == state; })) {
      throw InputError("a state appears twice in one step");
    }
  }

  void begin() {
    if (segments_.empty()) throw InputError("a step needs at least one stream");
    for (const auto& segment : segments_) check(segment);
    const HostTensor<SegmentEntry> entries = ctx_.template host_tensor<SegmentEntry>(std::ssize(segments_), 1);
    for (const auto& [state, rows] : segments_) {
      entries.data()[table_.count++] = {table_.rows, rows, state->position_, state->cache_.directory()};
      table_.rows += rows;
      table_.most_rows = std::max(table_.most_rows, rows);
      state->written_ = std::max(state->written_, state->position_ + rows);
    }
    if (table_.count > 1) storage_ = ctx_.template tensor<SegmentEntry>(table_.count, 1);
    const auto target = (table_.count > 1 ? storage_ : segments_.front().state->entry_).view();
    ctx_.write(target, entries.span());
    table_.entries = target.data();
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

}  // namespace lamina
