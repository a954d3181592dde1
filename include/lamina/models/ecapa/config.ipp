#pragma once

#include <cmath>
#include <string>

#include <lamina/checkpoint/checkpoint.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/ecapa/config.hpp>

namespace lamina {

LAMINA_BODY LogMelOptions EcapaConfig::features() const {
  LogMelOptions options{.sample_rate = kSampleRate, .window_mean = 0.54, .reflect = false};
  const auto edge = [&](Index at) {  // Evenly spaced on HTK's mel scale, up to 8 kHz.
    return 700 * (std::pow(1 + 8000.0 / 700, static_cast<double>(at) / static_cast<double>(bands + 1)) - 1);
  };
  // A band reaches as far above its centre as below it.
  for (Index at = 0; at < bands; ++at) options.bands.push_back({edge(at), edge(at + 1), 2 * edge(at + 1) - edge(at)});
  return options;
}

LAMINA_BODY EcapaConfig EcapaConfig::from(const WeightSource& source) {
  const auto shape_of = [&](const std::string& layer) {
    const auto found = source.tensors.find(layer + ".conv.weight");
    if (found == source.tensors.end() || found->second.shape().size() != 3 || found->second.size() == 0)
      throw ConfigError(source.origin, ": this is no ECAPA-TDNN, as it has no convolution ", layer, ".conv.weight");
    return found->second.shape();
  };
  const Shape first = shape_of("blocks.0.conv");
  return {first[1],
          first[0],
          shape_of("mfa.conv")[0],
          shape_of("blocks.1.se_block.conv1")[0],
          shape_of("asp.tdnn.conv")[0],
          shape_of("fc")[0]};
}

LAMINA_BODY EcapaConfig EcapaConfig::read(const std::filesystem::path& folder) { return from(open_checkpoint(folder)); }

}  // namespace lamina
