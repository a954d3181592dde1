#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/wavlm.hpp>

namespace lamina {

LAMINA_BODY WavLmConfig WavLmConfig::from(const ConfigFile& file) {
  WavLmConfig config{detail::read_waveform_encoder(file, kModelType)};
  config.bias = {config.block.attention.heads, file.size("num_buckets", 320),
                 file.size("max_bucket_distance", 800, 1 << 16)};
  if (config.bias.buckets < 4) file.refuse("num_buckets", "expected 4 or more");
  if (config.bias.max_distance <= config.bias.buckets / 4) {
    file.refuse("max_bucket_distance", "expected more than a quarter of num_buckets");
  }
  return config;
}

}  // namespace lamina
