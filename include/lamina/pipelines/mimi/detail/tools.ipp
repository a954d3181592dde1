#pragma once

#include <cmath>

#include <lamina/bench/cost.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/mimi/detail/tools.hpp>
#include <lamina/pipelines/mimi/detail/transposed_codes.hpp>

namespace lamina::detail {

LAMINA_BODY std::vector<TokenId> frames_in(const ForwardRequest& request, const std::string& name) {
  const Shape shape = request.shape(name, 2);
  if (shape[0] == 0 || shape[1] == 0) throw InputError(request.inputs_path, ": ", name, " is empty");
  return transposed_codes(request.ids(name, 2), shape[1]);
}

LAMINA_BODY StoredTensor codes_tensor(const std::vector<TokenId>& frames, Index codebooks) {
  return ids_tensor({codebooks, std::ssize(frames) / codebooks}, transposed_codes(frames, codebooks));
}

LAMINA_BODY std::vector<float> quiet_noise(Index samples) {
  std::vector<float> noise = bench::random_values(samples);
  for (float& sample : noise) sample *= 0.1F;
  return noise;
}

LAMINA_BODY void add_frame_figures(BenchRecord& record, const BindReport& keys, WeightFormat format,
                                   const MimiConfig& codec, Index codebooks,
                                   FunctionRef<bench::Limits()> measure_limits, double window_bytes) {
  // A frame reads next to nothing of the embeddings, and of the codebooks those in use, in float32.
  auto bytes = static_cast<double>(4 * codebooks * codec.codebook_size() * codec.quantizer.all.entry_width);
  for (const auto& binding : keys.bound) {
    if (contains(binding.key, "embed_tokens") || contains(binding.key, ".codebook.")) continue;
    const bool stored = contains(binding.key, "audio_encoder.") || contains(binding.key, "quantizer.");
    bytes += bench::cost_of(binding, stored ? WeightFormat::stored : format).bytes;
  }
  record.add("real_time_factor", record.median("frame") / codec.frame_seconds());
  record.add_load_and_peak();
  record.add("weight_bytes_per_frame", std::round(bytes));
  const bench::Limits limits = measure_limits();
  record.add_bandwidth(limits, "frame", bytes / record.median("frame"));
  if (window_bytes == 0.0) return;
  const double bytes_per_s = (bytes + window_bytes) / record.median("full_window_frame");
  record.add("full_window_frame_share_of_bandwidth", bytes_per_s / limits.bytes_per_s);
}

}  // namespace lamina::detail
