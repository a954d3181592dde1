#pragma once

#include <cmath>
#include <string>
#include <vector>

#include <lamina/models/moshi.hpp>

#include "family.hpp"

namespace lamina::cli {

/// The times of one kind of frame.
class FrameTimes {
 public:
  void add(double seconds) { seconds_.push_back(seconds); }
  double median() const { return bench::quantile(seconds_, 0.5); }

  void report(Figures& figures, const std::string& name) const {
    figures.emplace_back(name + "_ms_median", 1e3 * median());
    figures.emplace_back(name + "_ms_p99", 1e3 * bench::quantile(seconds_, 0.99));
  }

 private:
  std::vector<double> seconds_;
};

inline std::vector<float> quiet_noise(Index samples) {
  std::vector<float> noise = bench::random_values(samples);
  for (float& sample : noise) sample *= 0.1F;
  return noise;
}

/// Times Mimi from host memory to host memory: a clip in long steps, which also fills the windows, then single frames.
template <Backend Device>
FrameTimes time_codec(Context<Device>& ctx, const Mimi<Device>& mimi, const BenchRequest& request, Index codebooks,
                      Figures& figures) {
  const auto clip_frames =
      static_cast<Index>(std::ceil(request.audio_seconds.value_or(10.0) / mimi.config().frame_seconds()));
  std::vector<float> noise = quiet_noise(clip_frames * mimi.frame_size());
  std::vector<float> samples(noise.size());
  std::vector<TokenId> codes(clip_frames * codebooks);
  auto ear = mimi.make_encoder_state(ctx);
  auto voice = mimi.make_decoder_state(ctx);
  const auto encode = [&] { ctx.read(mimi.encode(ctx, noise, codebooks, ear), codes); };
  const auto decode = [&] { ctx.read(mimi.decode(ctx, codes, codebooks, voice), samples); };
  FrameTimes clip_encoding;
  FrameTimes clip_decoding;
  for (Index repeat = 0; repeat < request.repeats; ++repeat) {
    clip_encoding.add(bench::seconds(encode) / static_cast<double>(clip_frames));
    clip_decoding.add(bench::seconds(decode) / static_cast<double>(clip_frames));
  }
  noise.resize(mimi.frame_size());
  samples.resize(mimi.frame_size());
  codes.resize(codebooks);
  encode();
  decode();
  FrameTimes encoding;
  FrameTimes decoding;
  FrameTimes both;
  const Index frames = request.new_tokens.value_or(100);
  for (Index frame = 0; frame < frames; ++frame) {
    both.add(bench::seconds([&] {
      encoding.add(bench::seconds(encode));
      decoding.add(bench::seconds(decode));
    }));
  }
  for (Index frame = 0; request.profiles != nullptr && frame < frames; ++frame) {
    (Profiler<Device>(ctx, request.profile("encode")), encode());
    (Profiler<Device>(ctx, request.profile("decode")), decode());
  }
  both.report(figures, "frame");
  encoding.report(figures, "encode");
  decoding.report(figures, "decode");
  figures.insert(figures.end(), {{"clip_encode_ms_per_frame", 1e3 * clip_encoding.median()},
                                 {"clip_decode_ms_per_frame", 1e3 * clip_decoding.median()}});
  return both;
}

/// Stores noise as the keys and values of `steps` steps, which is much quicker than running them.
template <Backend Device>
void skip_ahead(Context<Device>& ctx, const MoshiConfig& config, State<Device>& state, Index steps) {
  const CacheShape shape = config.temporal[0].attention.cache_shape();
  const Index width = shape.heads * shape.head_dim;
  const Tensor<Device> noise = ctx.upload(bench::random_values(width), width);
  for (Index step = 0; step < steps; ++step) {
    Batch<Device> batch(ctx, state, 1);
    for (Index layer = 0; layer < std::ssize(config.temporal); ++layer) {
      ctx(op::CacheWrite{}, batch.layer(layer), noise, noise);
    }
    batch.advance();
  }
}

/// Times whole frames, the codec included: at the start of a dialogue, and once its window is full.
template <Backend Device, class P>
FrameTimes time_dialogue(Context<Device>& ctx, const Moshi<Device, P>& moshi, const BenchRequest& request,
                         Figures& figures) {
  MoshiDialogue<Device, P> dialogue(ctx, moshi);
  const std::vector<float> noise = quiet_noise(dialogue.frame_size());
  const auto time_frames = [&] {
    FrameTimes times;
    for (Index frame = 0; frame < request.new_tokens.value_or(25); ++frame) {
      times.add(bench::seconds([&] { dialogue.step(noise); }));
    }
    return times;
  };
  dialogue.step(noise);
  FrameTimes early = time_frames();
  if (request.profiles != nullptr) (Profiler<Device>(ctx, request.profile("frame")), time_frames());
  skip_ahead(ctx, moshi.config(), dialogue.state().temporal, moshi.config().temporal[0].attention.window);
  early.report(figures, "frame");
  time_frames().report(figures, "full_window_frame");
  figures.emplace_back("kv_cache_bytes", dialogue.state().temporal.bytes());
  return early;
}

/// The weights that a frame reads: of the embeddings next to nothing, and of the codebooks those in use, in float32.
inline double bytes_per_frame(const BindReport& report, WeightFormat format, const MimiConfig& codec, Index codebooks) {
  auto bytes = static_cast<double>(4 * codebooks * codec.codebook_size() * codec.quantizer.all.entry_width);
  for (const auto& binding : report.bound) {
    const auto has = [&](const char* part) { return binding.key.find(part) != std::string::npos; };
    if (has("embed_tokens") || has(".codebook.")) continue;
    bytes += loaded_bytes(binding, has("audio_encoder.") || has("quantizer.") ? WeightFormat::stored : format);
  }
  return bytes;
}

}  // namespace lamina::cli
