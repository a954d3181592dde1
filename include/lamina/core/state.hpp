#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include <lamina/core/adapter.hpp>
#include <lamina/core/context.hpp>
#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/kv_cache.hpp>

namespace lamina {

/// The limits of one stream.
struct StateOptions {
  /// A capacity for models whose layers all have a window, and so need no more memory for more positions.
  static constexpr Index kEndless = Index{1} << 62;

  Index capacity = 4096;  ///< The most positions.
  Index step_rows = 256;  ///< The most rows that the stream may have in one step; models cut prompts to it.
  /// On Cuda, where a step has a high fixed cost, the default of 256 rows becomes up to 2048. Any other step_rows
  /// is taken as it is, and so is 256 if this is false.
  bool widen_steps = true;
  /// The state and its forks take the memory of the whole capacity at once, so that no step waits for more.
  bool preallocate = false;
};

namespace detail {

struct StateAccess;

inline void check_adapter_scale(float scale) {
  if (!is_finite(scale)) throw InputError("an adapter's scale must be finite, not ", scale);
}

}  // namespace detail

/// What one stream has seen: its KV cache and position, and the adapter that it uses. A copy forks the stream. Its
/// memory, and the time to fork it, follow the positions used.
template <Backend B>
class State {
 public:
  /// The context's cache format and precision give the type of the cache.
  State(const Context<B>& ctx, std::vector<CacheShape> layers, const StateOptions& options = {})
      : cache_(make_plan(std::move(layers), ctx, options), kCacheOrder<B>) {}

  State(const State& other) : State(other, other.position_, other.position_) {}
  State(State&&) noexcept = default;
  State& operator=(const State& other) { return *this = State(other); }  // NOLINT(*-self-assignment): copies first
  State& operator=(State&&) noexcept = default;
  ~State() = default;

  Index position() const { return position_; }
  Index capacity() const { return plan().capacity(); }
  Index step_rows() const { return plan().step_rows(); }

  /// The memory that the cache has now.
  Index bytes() const { return cache_.bytes(); }

  /// Takes the memory for that many positions in all, at most the capacity, so that steps up to there allocate nothing.
  /// A fork does not inherit it.
  void reserve(Index positions) {
    positions = std::min(positions, capacity());
    if (positions > cache_.room()) cache_.move_to(positions, cache_, position_);
  }

  /// Throws unless `rows` more positions fit.
  void check_room(Index rows) const {
    detail::check_dynamic_rope(plan().max_positions(), position_, rows);
    if (rows > capacity() - position_) {
      throw InputError("the context is full: ", position_, " positions are used and ", rows,
                       " more do not fit the capacity of ", capacity());
    }
  }

  /// Replaces what a layer with `memory_rows` holds. Both are [rows, heads * their size].
  void remember(Context<B>& ctx, Index layer, View<B> keys, View<B> values) {
    const auto& shapes = plan().shapes();
    if (layer < 0 || layer >= std::ssize(shapes) || shapes[layer].memory_rows == 0)
      throw InputError("the state has no memory in layer ", layer, "; was it made by another model?");
    const Index rows = keys.rows();
    if (rows == 0 || rows > shapes[layer].memory_rows)
      throw InputError("a memory has ", rows, " rows; expected 1 to ", shapes[layer].memory_rows);
    write(ctx, layer, 0, keys, values);
    cache_.set_remembered(ctx, layer, rows);
  }

  /// Forgets everything but the adapter and the memories, and keeps its room.
  void reset() { position_ = written_ = earliest_ = 0; }

  /// False for a position whose window has since been overwritten.
  bool can_rewind(Index position) const {
    return position == 0 || (position >= earliest_ && position <= position_ && plan().still_holds(position, written_));
  }

  /// Forgets the positions from `position` on.
  void rewind(Index position) {
    if (!can_rewind(position)) throw InputError("cannot rewind from position ", position_, " to ", position);
    position_ = position;
    if (position == 0) reset();
  }

  /// Uses `adapter` from the next step on. Null stands for the unmerged pairs that the model was loaded with, if any.
  void attach(std::shared_ptr<const Adapter<B>> adapter, float scale = 1.0F) {
    detail::check_adapter_scale(scale);
    adapter_ = std::move(adapter);
    adapter_scale_ = scale;
  }

  /// Uses the base weights alone.
  void detach() { attach(nullptr, 0.0F); }

  const std::shared_ptr<const Adapter<B>>& adapter() const { return adapter_; }
  float adapter_scale() const { return adapter_scale_; }

 private:
  friend class Batch<B>;
  friend struct detail::StateAccess;

  /// A fork at `position`, which `other` can rewind to, with that much room.
  State(const State& other, Index position, Index room)
      : cache_(other.cache_, room, position),
        position_(position),
        written_(other.written_),
        earliest_(other.earliest_),
        adapter_(other.adapter_),
        adapter_scale_(other.adapter_scale_) {}

  const detail::CachePlan& plan() const { return cache_.plan(); }

  /// Stores rows in one layer, outside any step.
  void write(Context<B>& ctx, Index layer, Index position, View<B> keys, View<B> values) {
    const Index rows = keys.rows();
    const auto entry = ctx.upload(std::array{SegmentEntry{0, rows, position, cache_.directory()}}, 1);
    const CacheView<B> cache{
        {entry.data(), 1, rows, rows}, layer, plan().shapes()[layer], plan().dtype(), plan().most_slots(layer)};
    ctx(op::CacheWrite{}, cache, keys, values);
  }

  /// Makes room for a step that check_room() has passed.
  void grow_by(Index rows) {
    if (position_ + rows > cache_.room()) reserve(plan().grown_room(position_ + rows));
  }

  static Index checked(const char* option, Index value) {
    if (value <= 0) throw InputError("a state's ", option, " must be positive, not ", value);
    return std::min(value, StateOptions::kEndless);
  }

  /// A ring holds a window and a step, so a step is not widened past a window: that keeps the ring under twice its
  /// size.
  static Index chosen_step_rows(const std::vector<CacheShape>& layers, const StateOptions& options) {
    constexpr Index usual = StateOptions{}.step_rows;
    if (!detail::kHighFixedCost<B> || !options.widen_steps || options.step_rows != usual)
      return checked("step_rows", options.step_rows);
    Index rows = std::min<Index>(2048, options.capacity);
    for (const CacheShape& layer : layers) rows = layer.window > 0 ? std::min(rows, layer.window) : rows;
    return std::max(rows, usual);
  }

  static detail::CachePlan make_plan(std::vector<CacheShape> layers, const Context<B>& ctx,
                                     const StateOptions& options) {
    for (const CacheShape& shape : layers) detail::check_cache_shape<B>(shape);
    const Index capacity = checked("capacity", options.capacity);
    const Index step_rows = chosen_step_rows(layers, options);
    const bool whole = options.preallocate || kCacheOrder<B> == CacheOrder::unknown;
    const Index least_growth = whole ? capacity : detail::kHighFixedCost<B> ? 256 : CacheShape::kTile;
    return {std::move(layers), detail::cache_type(ctx.precision(), ctx.cache_format()), capacity, step_rows,
            least_growth};
  }

  detail::KvCache<typename B::Memory> cache_;
  Tensor<B, SegmentEntry> entry_{1, 1};  // The table of a step of this stream alone, at a fixed address for replay.
  Index position_ = 0;
  Index written_ = 0;
  Index earliest_ = 0;  // That it can rewind to: a restored window holds nothing older than it needs.
  std::shared_ptr<const Adapter<B>> adapter_;
  float adapter_scale_ = 1.0F;
};

/// The insides of a state, for the engine and for saved states.
struct detail::StateAccess {
  static const auto& cache(const auto& state) { return state.cache_; }

  /// The most positions that a stream can come to have.
  static Index limit(const auto& state) { return std::min(state.capacity(), state.plan().max_positions()); }

  template <Backend B>
  static State<B> fork(const State<B>& state, Index position, Index room) {
    return {state, position, room};
  }

  static void write(auto& ctx, auto& state, Index layer, Index position, auto keys, auto values) {
    state.write(ctx, layer, position, keys, values);
  }

  /// Stands a state, whose cache write() has filled, at `position`.
  static void place(auto& state, Index position, Index earliest) {
    state.position_ = state.written_ = position;
    state.earliest_ = earliest;
  }
};

}  // namespace lamina
