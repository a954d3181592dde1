#pragma once

#include <span>
#include <vector>

#include <lamina/core/tensor.hpp>

namespace lamina {

/// One band of a filter bank: a weight that rises from 0 at `low` Hz to `peak` at `centre`, and is 0 again at `high`.
struct MelBand {
  double low = 0.0;
  double centre = 0.0;
  double high = 0.0;
  double peak = 1.0;
};

/// Bands from 0 Hz to `top` on Slaney's mel scale, each of area 1, as librosa makes them.
std::vector<MelBand> slaney_bands(Index count, double top);

/// The frames and the bands of a LogMel. Frame t is centred on sample t * hop.
struct LogMelOptions {
  std::vector<MelBand> bands;
  Index sample_rate = 16000;
  Index frame = 400;  ///< The samples of a frame, and of its Fourier transform.
  Index hop = 160;
  double window_mean = 0.5;  ///< Of the periodic cosine window: 0.5 is Hann's, and 0.54 Hamming's.
  bool reflect = true;       ///< Beyond its ends the clip is mirrored, and else silent.
  bool drop_last = false;    ///< Leaves out the last of the 1 + samples / hop frames.
  float range = 8.0F;        ///< No result is further than this below the clip's largest.
};

/// log10 of each band's power in each frame, at least -10. It runs on the host, and has no keys.
class LogMel {
 public:
  explicit LogMel(LogMelOptions options);

  /// [frames, bands]
  HostTensor<> operator()(std::span<const float> samples) const;

 private:
  /// The bins that a band covers.
  struct Weights {
    Index first = 0;
    std::vector<float> of_bins;
  };

  void fill_frame(std::span<float> frame, std::span<const float> samples, Index centre) const;

  LogMelOptions options_;
  std::vector<float> window_;
  std::vector<Weights> weights_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/layers/log_mel.ipp>
#endif
