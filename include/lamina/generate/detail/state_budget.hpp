#pragma once

#include <algorithm>
#include <limits>

#include <lamina/generate/language_model.hpp>
#include <lamina/generate/request.hpp>

namespace lamina::detail {

/// The states that an engine makes, and the memory that they share. One request of the most positions always fits.
struct StateBudget {
  StateOptions options;
  CachePlan plan;
  Index bytes = 0;
  Index positions = 0;  ///< The most of one request.
  bool cut = false;     ///< They are fewer than the capacity that was asked for.

  /// The room to take for `needed` positions, when at most `more` can follow.
  Index room_for(Index needed, Index more) const {
    const Index grown = std::min(plan.grown_room(needed), positions);
    return plan.least_room(more < grown - needed ? needed + more : grown);
  }
};

template <Backend B>
StateBudget budget_states(const Context<B>& ctx, const ModelRef<B>& model, const EngineOptions& engine,
                          StateOptions options) {
  const auto plan_for = [&] { return CachePlan(StateAccess::cache(model.make_state(ctx, options)).plan()); };
  const CachePlan asked = plan_for();
  const Index full = std::max<Index>(1, asked.bytes(asked.capacity()));
  const Index bytes =
      engine.memory_bytes.value_or(full * std::min(engine.max_streams, std::numeric_limits<Index>::max() / 2 / full));
  if (bytes >= full) return {options, asked, bytes, asked.capacity()};
  Index fits = 0;
  for (Index too_many = asked.capacity(); too_many - fits > 1;) {
    const Index middle = fits + (too_many - fits) / 2;
    (asked.bytes(middle) <= bytes ? fits : too_many) = middle;
  }
  if (fits == 0) throw InputError("an engine's memory_bytes is ", bytes, "; the smallest state takes ", asked.bytes(1));
  // The capacity chooses between LongRoPE's factors, so it stays unless a state takes all its memory at once.
  if (asked.least_room(fits) == fits) return {options, asked, bytes, fits, true};
  options.capacity = fits;
  const CachePlan cut = plan_for();
  for (Index layer = 0; layer < cut.layers(); ++layer) {
    if (cut.is_long(layer) == asked.is_long(layer)) continue;
    throw InputError("an engine's memory_bytes holds ", fits,
                     " positions, and that capacity has other LongRoPE factors than ", asked.capacity());
  }
  return {options, cut, bytes, fits, true};
}

}  // namespace lamina::detail
