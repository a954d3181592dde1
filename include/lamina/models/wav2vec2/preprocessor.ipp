#pragma once

#include <cmath>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/extractor_config.hpp>
#include <lamina/models/wav2vec2/preprocessor.hpp>

namespace lamina {

LAMINA_BODY WaveformPreprocessor WaveformPreprocessor::from(const ConfigFile& file) {
  file.expect<Index>("feature_size", 1);
  return {file.size("sampling_rate", 16000, 1'000'000), file.get<bool>("do_normalize", true)};
}

LAMINA_BODY WaveformPreprocessor WaveformPreprocessor::read(const std::filesystem::path& folder) {
  return from(detail::read_extractor_config(folder));
}

LAMINA_BODY std::vector<float> WaveformPreprocessor::operator()(std::span<const float> samples) const {
  std::vector<float> result(samples.begin(), samples.end());
  if (!normalize) return result;
  const auto count = static_cast<double>(samples.size());
  double mean = 0.0;
  double variance = 0.0;
  for (const float sample : samples) mean += sample / count;
  for (const float sample : samples) variance += (sample - mean) * (sample - mean) / count;
  const double scale = 1.0 / std::sqrt(variance + 1e-7);
  for (float& sample : result) sample = static_cast<float>((sample - mean) * scale);
  return result;
}

}  // namespace lamina
