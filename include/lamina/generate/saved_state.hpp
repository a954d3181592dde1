#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>
#include <vector>

#include <lamina/generate/detail/state_file.hpp>
#include <lamina/generate/language_model.hpp>

namespace lamina {
namespace detail {

/// Some of the model's logits after a fixed text, under the state's adapter. They tell models apart by all that shapes
/// a cache: weights, their rounding, the config and the layers' code. In exact precision, backends agree on them.
///
/// RoPE's slow frequencies show only over a distance, so keys and values of zero part the two halves of the text, up to
/// the `position` that is saved.
template <Backend B>
std::vector<float> fingerprint(const ModelRef<B>& model, const State<B>& state, Index position) {
  constexpr Index kFarthest = 2048;
  Context<B> exact({.precision = Precision::exact});
  const Tensor<B, TokenId> ids = exact.upload(fingerprint_text(model.vocab_size()), 1);
  const Index half = ids.rows() / 2;
  const Index resumes = std::clamp(position, ids.rows(), kFarthest) - half;
  // The capacity chooses between LongRoPE's factors.
  State<B> probe = model.make_state(exact, {.capacity = std::max(state.capacity(), ids.rows())});
  probe.attach(state.adapter(), state.adapter_scale());
  probe.reserve(resumes + half);
  run_in_steps(exact, model, ids.slice_rows(0, half), probe, Outputs::none);
  for (Index layer = 0; const CacheShape& shape : StateAccess::cache(probe).plan().shapes()) {
    const Index keys = shape.heads * shape.head_dim;
    const Index values = shape.keys_are_values ? 0 : shape.heads * shape.value_size();
    const Tensor<B> zeros = exact.upload(std::vector<float>(half * (keys + values)), keys + values);
    for (Index first = half; first < resumes; first += half) {
      const View<B> rows = zeros.slice_rows(0, std::min(half, resumes - first));
      StateAccess::write(exact, probe, layer, first, rows.slice_cols(0, keys), rows.slice_cols(keys, values));
    }
    ++layer;
  }
  StateAccess::place(probe, resumes, resumes);
  return fingerprint_of(exact.download(run_in_steps(exact, model, ids.slice_rows(half, half), probe, Outputs::last)));
}

template <Backend B>
void write_state(Context<B>& ctx, const ModelRef<B>& model, const State<B>& state, const std::filesystem::path& path,
                 std::span<const TokenId> ids) {
  if (kCacheOrder<B> == CacheOrder::unknown)
    throw InputError("a state can be saved only if its backend has a kCacheOrder");
  const auto& cache = StateAccess::cache(state);
  StateFile file(cache.plan(), state.position(), ids);
  file.set_fingerprint(fingerprint(model, state, file.position()));
  std::vector<std::byte> array;
  for (Index layer = 0; layer < cache.plan().layers(); ++layer) {
    const CacheBytes bytes = cache.plan().bytes(layer, cache.room());
    for (const bool keys : {true, false}) {
      const auto* start = static_cast<const std::byte*>(keys ? cache.layer(layer).keys : cache.layer(layer).values);
      array.resize(keys ? bytes.keys : bytes.values);
      ctx.read(View<B, std::byte>(start, 1, std::ssize(array)), array);
      if (keys || !cache.plan().shapes()[layer].keys_are_values) file.add(layer, cache.array(layer, keys), array);
    }
  }
  file.write(path);
}

template <Backend B>
std::vector<TokenId> read_state(Context<B>& ctx, const ModelRef<B>& model, State<B>& state,
                                const std::filesystem::path& path) {
  constexpr Index kRowsAtOnce = 256;
  const CachePlan plan = StateAccess::cache(state).plan();
  const StateFile file(plan, read_safetensors(path), path);
  file.check_fingerprint(fingerprint(model, state, file.position()));
  State<B> restored = StateAccess::fork(state, 0, file.position());
  Index earliest = 0;
  for (Index layer = 0; layer < plan.layers(); ++layer) {
    const Index oldest = plan.oldest_needed(layer, file.position());
    if (oldest > 0) earliest = file.position();
    for (Index first = oldest; first < file.position(); first += kRowsAtOnce) {
      const Index rows = std::min(kRowsAtOnce, file.position() - first);
      const auto upload = [&](bool keys) {
        const std::vector<float> values = file.rows(layer, keys, first, rows);
        return values.empty() ? Tensor<B>() : ctx.upload(values, std::ssize(values) / rows);
      };
      StateAccess::write(ctx, restored, layer, first, View<B>(upload(true)), View<B>(upload(false)));
    }
  }
  StateAccess::place(restored, file.position(), earliest);
  state = std::move(restored);
  return file.ids();
}

}  // namespace detail

/// Writes what a stream holds to a file, with any `ids` of the caller's, such as the text so far. It runs the model on
/// a few tokens, to tell it from others.
template <Backend B, TextModel<B> Model>
void save_state(Context<B>& ctx, const Model& model, const State<B>& state, const std::filesystem::path& path,
                std::span<const TokenId> ids = {}) {
  detail::write_state(ctx, detail::ModelRef<B>(model), state, path, ids);
}

/// Replaces what `state` holds by what save_state wrote, on any backend, and returns the ids. Attach the adapter first.
/// Throws a FileError, and leaves the state alone, for a file of another model, adapter or type of cache.
template <Backend B, TextModel<B> Model>
std::vector<TokenId> restore_state(Context<B>& ctx, const Model& model, State<B>& state,
                                   const std::filesystem::path& path) {
  return detail::read_state(ctx, detail::ModelRef<B>(model), state, path);
}

}  // namespace lamina
