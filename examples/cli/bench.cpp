// `bench`: times a folder, or a published size on random weights.
#include <algorithm>
#include <cmath>
#include <functional>

#include <nlohmann/json.hpp>

#include <lamina/pipelines/tools.hpp>

#include "common.hpp"

namespace lamina::cli {
namespace {

std::string padded(std::string text, std::size_t width, bool left) {
  return text.insert(left ? text.size() : 0, width - std::min(width, text.size()), ' ');
}

std::string table_of(const std::string& phase, const Profile& profile) {
  std::multimap<double, std::string, std::greater<>> rows;
  double total = 0.0;
  for (const auto& [layer, time] : profile) total += time.seconds;
  for (const auto& [layer, time] : profile) {
    rows.emplace(time.seconds, concat(padded(fixed(100 * time.seconds / total, 1), 6, false), " %",
                                      padded(fixed(1e3 * time.seconds, 2), 11, false), " ms",
                                      padded(concat(time.calls), 8, false), " calls  ", layer, '\n'));
  }
  std::string text = concat('\n', phase, ", by layer, without the layers inside each:\n");
  for (const auto& [seconds, row] : rows) text += row;
  return text;
}

class Bench : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.whole("--prompt-tokens", work_.prompt_tokens, {1, 1 << 20}, "The length of the prompt");
    flags.whole("--new-tokens", work_.new_tokens, {1, 1 << 20}, "The tokens or frames to generate");
    flags.whole("--streams", streams_, {1, 1024}, "Text models: streams that share each decode step");
    flags.number("--seconds", work_.audio_seconds, {0.1, 3600}, "Speech encoders: the length of the clip");
    flags.whole("--codebooks", work_.codebooks, {1, 1024}, "Codecs and speech: the codebooks to use");
    flags.whole("--repeats", repeats_, {1, 1000}, "Runs to take the median of; 3 by default");
    flags.flag("--profile", work_.profile, "Adds the time by layer");
    flags.flag("--json", json_, "Prints one JSON object");
  }

  tools::BenchReport measure() const {
    const auto families = common_.families();
    const std::vector<std::string> presets = tools::presets(families);
    if (std::ranges::count(presets, common_.model) != 0) {
      if (!common_.revision.empty()) throw UsageError("--revision is for a hub name, and not for a preset");
      return tools::bench_preset(families, common_.model, work_, common_.pipeline_options());
    }
    if (common_.model.find('/') == std::string::npos && !is_present(common_.model)) {
      std::string names;
      for (const std::string& preset : presets) names += " " + preset;
      throw InputError(common_.model, " is no folder and no preset; the presets are", names);
    }
    const auto [folder, options] = common_.locate_model(tools::check);
    return tools::bench(families, folder, work_, options);
  }

  int run() override {
    work_.streams = streams_.value_or(work_.streams);
    work_.repeats = repeats_.value_or(work_.repeats);
    work_.seed = common_.seed.value_or(0);
    const auto [figures, profiles] = measure();
    nlohmann::json json{{"model", common_.model},
                        {"backend", common_.backend},
                        {"precision", common_.precision},
                        {"weights", common_.weights}};
    std::string text;
    for (const auto& [name, value] : figures) {
      const bool whole = value == std::floor(value);
      json[name] = whole ? nlohmann::json(static_cast<Index>(value)) : nlohmann::json(value);
      text += concat(padded(name, 32, true), fixed(value, whole ? 0 : 3), '\n');
    }
    for (const auto& [phase, profile] : profiles) {
      for (const auto& [layer, time] : profile) json["profile"][phase][layer] = time.seconds;
      text += table_of(phase, profile);
    }
    print(json_ ? json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n" : text);
    return 0;
  }

  Common common_;
  tools::BenchOptions work_;
  std::optional<Index> streams_;
  std::optional<Index> repeats_;
  bool json_ = false;
};

const bool kBenchAdded = add_command<Bench>("bench", "Time a model, or a published size on random weights");

}  // namespace
}  // namespace lamina::cli
