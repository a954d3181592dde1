#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/pipelines/maya3/speak.hpp>

#include "family.hpp"

namespace lamina::cli {

/// The weights that Maya3 reads for a frame, without the codec's. A group counts once for each of its levels.
inline double bytes_per_frame(const Maya3Config& config, const BindReport& report, WeightFormat format,
                              Index codebooks) {
  const auto under = [&](const std::string& prefix, WeightFormat held) {
    double bytes = 0.0;
    for (const auto& binding : report.bound)
      bytes += binding.key.starts_with(prefix) ? loaded_bytes(binding, held) : 0.0;
    return bytes;
  };
  double bytes = under("backbone.lm.model.layers.", format) + under("backbone.cb0_head.", format);
  if (codebooks > 1) bytes += under("depth.in_proj.", WeightFormat::stored);
  Index head = 0;
  for (std::size_t group = 0; group < config.depth.group_sizes.size(); ++group) {
    for (const Index end = std::min(head + config.depth.group_sizes[group], codebooks - 1); head < end; ++head) {
      bytes += under(detail::concat("depth.groups.", group, '.'), format) +
               under(detail::concat("depth.heads.", head, '.'), format) + under("depth.code_up.", WeightFormat::stored);
    }
  }
  return bytes;
}

/// Times a prompt and a fixed number of frames after it, sampled as speech is but with no stop rule.
template <Backend Device, class P>
class SpeechBench {
 public:
  /// The seconds of each prompt, of each frame's parts, and of each whole frame.
  struct Times {
    std::vector<double> prompt;
    std::vector<double> backbone;
    std::vector<double> depth;
    std::vector<double> codec;
    std::vector<double> whole;
  };

  SpeechBench(Context<Device>& ctx, const Maya3<Device, P>& model, const Mimi<Device>& codec,
              const BenchRequest& request)
      : ctx_(ctx),
        codec_(codec),
        prompt_(request.prompt_tokens.value_or(32)),
        frames_(request.new_tokens.value_or(16)),
        stream_(ctx, model, {.audio_token = 0},
                {std::ssize(prompt_) + frames_,
                 request.codebooks.value_or(0),
                 {kSpeech.depth_temperature, kSpeech.depth_top_k}}),
        codec_state_(codec.make_decoder_state(ctx, {.step_frames = 1})),
        samples_(codec.frame_size()) {
    for (TokenId& id : prompt_) id = static_cast<TokenId>(random_.bits() % model.config().backbone.vocab_size);
    Times warm_up;
    stream_.start(std::span(prompt_).first(1));
    time_frame(warm_up, {});
  }

  Index codebooks() const { return stream_.codebooks(); }

  /// The request's profiles, if it has any, are filled too.
  void run(Times& times, const BenchRequest& profiled = {}) {
    codec_state_.reset();
    times.prompt.push_back(timed(profiled.profile("prompt"), [&] { stream_.start(prompt_); }));
    for (Index frame = 0; frame < frames_; ++frame) time_frame(times, profiled);
  }

  /// Frames as speak runs them, with no wait of their own between the parts.
  void run_whole(Times& times) {
    codec_state_.reset();
    stream_.start(prompt_);
    read_first_level();
    for (Index frame = 0; frame < frames_; ++frame) {
      times.whole.push_back(bench::seconds([&] {
        decode(complete());
        stream_.advance();
        read_first_level();
      }));
    }
  }

 private:
  static constexpr maya3::SpeechOptions kSpeech{};

  /// By the host's clock, as each part ends with the host waiting for its result.
  double timed(Profile* profile, auto work) {
    const Profiler<Device> profiler(ctx_, profile);
    return bench::seconds([&] {
      work();
      ctx_.synchronize();
    });
  }

  void read_first_level() { first_.set(stream_.logits(), {}, 0.0); }
  std::span<const TokenId> complete() { return stream_.complete(first_.draw(random_.uniform())); }
  void decode(std::span<const TokenId> codes) {
    ctx_.read(codec_.decode(ctx_, codes, std::ssize(codes), codec_state_), samples_);
  }

  void time_frame(Times& times, const BenchRequest& profiled) {
    const double choice = bench::seconds([&] { read_first_level(); });
    std::span<const TokenId> codes;
    times.depth.push_back(timed(profiled.profile("depth"), [&] { codes = complete(); }));
    times.codec.push_back(timed(profiled.profile("codec"), [&] { decode(codes); }));
    times.backbone.push_back(choice + timed(profiled.profile("backbone"), [&] { stream_.advance(); }));
  }

  Context<Device>& ctx_;
  const Mimi<Device>& codec_;
  std::vector<TokenId> prompt_;
  Index frames_;
  maya3::FrameStream<Device, P> stream_;
  MimiDecoderState<Device> codec_state_;
  std::vector<float> samples_;
  detail::tts::FirstLevel first_{kSpeech};
  detail::Random random_{1};
};

}  // namespace lamina::cli
