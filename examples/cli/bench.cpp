// `bench`: times a folder, or a published size on random weights.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>

#include <sys/resource.h>

#include <lamina/bench/cost.hpp>
#include <lamina/checkpoint/checkpoint.hpp>

#include "family.hpp"

namespace lamina::cli {

double peak_bytes() {
  // Linux's ru_maxrss also counts what the parent held when it forked.
  std::ifstream status("/proc/self/status");
  double kilobytes = 0.0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kilobytes) return kilobytes * 1024;
  }
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss);
}

double loaded_bytes(const BindReport::Binding& binding, WeightFormat format) {
  return bench::cost_of(binding, format).bytes;
}

namespace {

std::string padded(std::string text, std::size_t width, bool left) {
  return text.insert(left ? text.size() : 0, width - std::min(width, text.size()), ' ');
}

std::string table_of(const std::string& phase, const Profile& profile) {
  std::multimap<double, std::string, std::greater<>> rows;
  double total = 0.0;
  for (const auto& [layer, time] : profile) total += time.seconds;
  for (const auto& [layer, time] : profile) {
    rows.emplace(time.seconds, detail::concat(padded(fixed(100 * time.seconds / total, 1), 6, false), " %",
                                              padded(fixed(1e3 * time.seconds, 2), 11, false), " ms",
                                              padded(detail::concat(time.calls), 8, false), " calls  ", layer, '\n'));
  }
  std::string text = detail::concat('\n', phase, ", by layer, without the layers inside each:\n");
  for (const auto& [seconds, row] : rows) text += row;
  return text;
}

class Bench : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.whole("--prompt-tokens", request_.prompt_tokens, {1, 1 << 20}, "The length of the prompt");
    flags.whole("--new-tokens", request_.new_tokens, {1, 1 << 20}, "The tokens or frames to generate");
    flags.whole("--streams", streams_, {1, 1024}, "Text models: streams that share each decode step");
    flags.number("--seconds", request_.audio_seconds, {0.1, 3600}, "Speech encoders: the length of the clip");
    flags.whole("--codebooks", request_.codebooks, {1, 1024}, "Codecs and speech: the codebooks to use");
    flags.whole("--repeats", repeats_, {1, 1000}, "Runs to take the median of; 3 by default");
    flags.flag("--profile", profile_, "Adds the time by layer");
    flags.flag("--json", json_, "Prints one JSON object");
  }

  const Family& choose_family() {
    std::string presets;
    for (const auto& [name, family] : provided<Families>(common_)) {
      for (const std::string& preset : family.presets) {
        presets += " " + preset;
        if (preset == common_.model) return request_.preset = preset, family;
      }
    }
    if (common_.model.find('/') == std::string::npos && !detail::is_present(common_.model)) {
      throw InputError(common_.model, " is no folder and no preset; the presets are", presets);
    }
    request_.folder = resolve(common_.model);
    return family_of(common_, request_.folder);
  }

  int run() override {
    std::map<std::string, Profile> profiles;
    request_.profiles = profile_ ? &profiles : nullptr;
    request_.streams = streams_.value_or(1);
    request_.repeats = repeats_.value_or(3);
    const Figures figures = choose_family().bench(common_, request_);
    detail::Json json{{"model", common_.model},
                      {"backend", common_.backend},
                      {"precision", common_.precision},
                      {"weights", common_.weights}};
    std::string text;
    for (const auto& [name, value] : figures) {
      const bool whole = value == std::floor(value);
      json[name] = whole ? detail::Json(static_cast<Index>(value)) : detail::Json(value);
      text += detail::concat(padded(name, 32, true), fixed(value, whole ? 0 : 3), '\n');
    }
    for (const auto& [phase, profile] : profiles) {
      for (const auto& [layer, time] : profile) json["profile"][phase][layer] = time.seconds;
      text += table_of(phase, profile);
    }
    print(json_ ? json.dump(2, ' ', false, detail::Json::error_handler_t::replace) + "\n" : text);
    return 0;
  }

  Common common_;
  BenchRequest request_;
  std::optional<Index> streams_;
  std::optional<Index> repeats_;
  bool profile_ = false;
  bool json_ = false;
};

const bool kAdded = add_command<Bench>("bench", "Time a model, or a published size on random weights");

}  // namespace
}  // namespace lamina::cli
