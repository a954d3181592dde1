#pragma once

#include <cmath>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lamina/generate/generator.hpp>
#include <lamina/models/speechllm/prompt.hpp>

#include "family.hpp"

namespace lamina::cli {

/// Times the phases of a speech model, and collects their figures.
template <Backend Device>
class SpeechBench {
 public:
  SpeechBench(const Common& common, const BenchRequest& request, Index sample_rate)
      : ctx_(common.context_options()),
        request_(request),
        seconds_(request.audio_seconds.value_or(10.0)),
        clip_(bench::random_values(std::llround(seconds_ * static_cast<double>(sample_rate)))) {}

  Index samples() const { return std::ssize(clip_); }

  template <class Load>
  auto time_load(Load load_model) {
    std::optional<decltype(load_model())> model;
    load_s_ = bench::seconds([&] { model.emplace(load_model()); });
    return std::move(*model);
  }

  /// Returns what `encode(ctx, samples)` does. `shortest` samples bring mapped weights into memory first.
  template <class Encode>
  Tensor<Device> time_encoder(Encode encode, Index shortest) {
    encode(ctx_, std::span<const float>(clip_).first(std::min(shortest, samples())));
    ctx_.trim();
    earlier_peak_ = peak_bytes();
    const bool measurable = std::same_as<typename Device::Memory, HostMemory> && reset_peak();
    const double before = peak_bytes();
    Tensor<Device> rows = encode(ctx_, clip_);
    const double growth = peak_bytes() - before;
    const double time = median("encoder", [] {}, [&] { encode(ctx_, clip_); });
    figures_ = {{"audio_s", seconds_}, {"encoder_s", time}, {"encoder_times_real_time", seconds_ / time}};
    if (measurable) figures_.emplace_back("encoder_working_bytes", growth);
    return rows;
  }

  /// A prompt around the clip's rows, by default as long as the published one, and then decode steps.
  template <class Model>
  void time_decoder(const Model& model, View<Device> clip) {
    const SpeechPrompt prompt{std::vector<TokenId>(request_.prompt_tokens.value_or(38))};
    const Index steps = request_.new_tokens.value_or(32);
    const Tensor<Device> rows = model.embed(ctx_, prompt, clip);
    State<Device> state = model.make_state(ctx_, {.capacity = rows.rows() + steps});
    Generator generator(ctx_, model.decoder(), state);
    const auto prefill = [&] { generator.start(model.decoder()(ctx_, View<Device>(rows), state).view()); };
    const auto decode = [&] {
      for (Index step = 0; step < steps; ++step) generator.next();
    };
    model.decoder()(ctx_, View<Device>(rows.slice_rows(0, 1)), state);  // Brings mapped weights into memory.
    const double prefill_s = median("prefill", [&] { state.reset(); }, prefill);
    const double decode_s = median("decode", [&] { state.rewind(rows.rows()); }, decode);
    figures_.insert(figures_.end(), {{"prefill_rows", static_cast<double>(rows.rows())},
                                     {"prefill_s", prefill_s},
                                     {"prefill_tokens_per_s", static_cast<double>(rows.rows()) / prefill_s},
                                     {"decode_s", decode_s},
                                     {"decode_tokens_per_s", static_cast<double>(steps) / decode_s}});
  }

  Figures figures() const {
    Figures all = figures_;
    all.insert(all.end(), {{"load_s", load_s_}, {"peak_bytes", std::max(earlier_peak_, peak_bytes())}});
    return all;
  }

 private:
  /// Lowers peak_bytes() to what the process holds now, where Linux allows it.
  static bool reset_peak() { return static_cast<bool>(std::ofstream("/proc/self/clear_refs") << '5' << std::flush); }

  template <class Prepare, class Work>
  double median(const std::string& phase, Prepare prepare, Work work) {
    std::vector<double> times(request_.repeats);
    for (double& time : times) {
      prepare();
      time = bench::seconds(ctx_, work);
    }
    if (request_.profiles != nullptr) {
      prepare();
      const Profiler<Device> profiler(ctx_, request_.profile(phase));
      work();
    }
    return bench::quantile(times, 0.5);
  }

  Context<Device> ctx_;
  const BenchRequest& request_;
  double seconds_;
  std::vector<float> clip_;
  Figures figures_;
  double load_s_ = 0.0;
  double earlier_peak_ = 0.0;
};

}  // namespace lamina::cli
