#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "rig.hpp"

namespace lamina::test {

struct AttentionScript {
  Index heads;
  CacheShape shape;
  std::vector<std::vector<Index>> steps;  ///< The rows of each stream in each step; 0 sits one out.
  Sight sight = Sight::causal;
  Index reach = 0;  ///< Of a distance bias; 0 for none.
  bool gated = false;
  std::optional<RopePairs> rope;
  float cap = 0.0F;
  bool sloped = false;
  bool sinks = false;
};

/// The outputs of every step. With Sight::memory the first step only writes, and the others only attend.
template <Backend B>
std::vector<float> run_attention(Rig<B>& rig, const AttentionScript& script) {
  const Index dim = script.shape.head_dim;
  StateOptions options{0, 1};
  for (const auto& step : script.steps) {
    options.capacity += std::ranges::max(step);
    options.step_rows = std::max(options.step_rows, std::ranges::max(step));
  }
  std::deque<State<B>> states;
  for (std::size_t stream = 0; stream < script.steps[0].size(); ++stream) {
    states.emplace_back(rig.ctx, std::vector<CacheShape>{{1, 2, 0}, script.shape}, options);
  }
  const View<B> frequencies = rig.random(1, std::max<Index>(1, dim / rig.dice.template one_of<Index>({2, 4})));
  DistanceBias<B> bias{script.reach == 0 ? MutableView<B>() : rig.random(script.heads, 2 * script.reach + 1, 2.0F)};
  if (script.sloped) bias.slopes = rig.random(1, script.heads, 0.1F);
  if (script.sinks) bias.sinks = rig.random(1, script.heads, 3.0F);
  const Index value_size = script.shape.value_size();
  std::vector<float> outputs;
  for (const auto& step : script.steps) {
    std::vector<Segment<State<B>>> segments;
    for (std::size_t stream = 0; stream < step.size(); ++stream) {
      if (step[stream] != 0) segments.push_back({&states[stream], step[stream]});
    }
    Batch<B> batch(rig.ctx, segments);
    const MutableView<B> queries = rig.random(batch.rows(), script.heads * dim, 3.0F);
    const MutableView<B> keys = rig.random(batch.rows(), script.shape.heads * dim);
    const View<B> values =
        script.shape.keys_are_values ? MutableView<B>() : rig.random(batch.rows(), script.shape.heads * value_size);
    const MutableView<B> y = rig.random(batch.rows(), script.heads * value_size);
    if (script.gated) bias.gate = rig.random(batch.rows(), script.heads);
    const bool writes = script.sight != Sight::memory || &step == script.steps.data();
    if (writes && script.rope)
      rig.ctx(op::RopeCacheWrite{{dim, *script.rope}}, batch.layer(1), queries, keys, values, frequencies);
    if (writes && !script.rope) rig.ctx(op::CacheWrite{}, batch.layer(1), keys, values);
    rig.ctx(op::Attend{1.0F / std::sqrt(static_cast<float>(dim)), script.sight, script.cap}, y, queries, batch.layer(1),
            bias);
    if (writes) batch.advance();
    const std::vector<float> result = rig.ctx.download(y);
    outputs.insert(outputs.end(), result.begin(), result.end());
  }
  return outputs;
}

}  // namespace lamina::test
