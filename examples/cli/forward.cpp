// `forward` and `diff`: tensors in, tensors out, for comparing with another implementation.
#include <array>
#include <charconv>
#include <optional>

#include <fnmatch.h>

#include <lamina/observe/diff.hpp>
#include <lamina/pipelines/tools.hpp>

#include "common.hpp"

namespace lamina::cli {
namespace {

/// The fewest digits that give the same float.
std::string shortest(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), static_cast<float>(value)).ptr};
}

class Forward : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.text("--inputs", inputs_, "A safetensors file of named inputs", true);
    flags.text("--outputs", outputs_, "The safetensors file to write; - is standard output", true);
    flags.whole("--greedy", greedy_, {0, 1 << 24}, "Adds this many greedy tokens or frames, with no stop rule");
    flags.text("--trace", trace_, "Also writes each layer's output to this file");
  }

  int run() override {
    for (const std::string& name : {outputs_, trace_}) common_.outputs.add(name, OutputNames::Content::tensors);
    common_.outputs.spare_input(inputs_);
    const tools::ForwardOptions files{inputs_, output_path(outputs_), output_path(trace_), greedy_.value_or(0)};
    tools::check(files);
    const auto [folder, options] = common_.locate_model(tools::check);
    const auto families = common_.families();
    tools::forward(families, folder, files, options);
    return 0;
  }

  Common common_;
  std::string inputs_;
  std::string outputs_;
  std::string trace_;
  std::optional<Index> greedy_;
};

class Diff : public Command {
  void declare(Flags& flags) override {
    flags.text("first", first_, "A safetensors file, such as a trace");
    flags.text("second", second_, "Another");
    flags.number("--tolerance", tolerance_, {0, 1e9},
                 "Times a tensor's largest value if that is above 1; 2e-4 by default");
    flags.texts("--skip", skipped_, "A shell pattern of names to leave out; may be repeated");
    flags.texts("--rename", renamed_, "OLD=NEW: replaces that text in the first file's names; may be repeated");
  }

  int run() override {
    TensorFile first = read_safetensors(first_);
    const TensorFile second = read_safetensors(second_);
    for (const std::string& rule : renamed_) {
      const std::size_t equals = rule.find('=');
      if (equals == 0 || equals == std::string::npos) throw UsageError("--rename needs OLD=NEW: " + rule);
      first = with_renamed(first, rule.substr(0, equals), rule.substr(equals + 1));
    }
    std::vector<TensorDifference> differences = compare(first, second);
    if (differences.empty()) throw InputError(first_, " and ", second_, " have no tensor name in common");
    const std::size_t unmatched = first.tensors.size() + second.tensors.size() - 2 * differences.size();
    if (unmatched != 0) note(concat(unmatched, " tensors are in one file only, and were not compared"));
    for (const std::string& pattern : skipped_) {
      const auto matches = [&](const TensorDifference& found) {
        return ::fnmatch(pattern.c_str(), found.name.c_str(), 0) == 0;
      };
      if (std::erase_if(differences, matches) == 0) note("--skip " + pattern + " leaves nothing out");
    }
    if (differences.empty()) throw InputError("--skip leaves no tensor to compare");
    for (std::size_t at = 0; at < differences.size(); ++at) {
      const TensorDifference& found = differences[at];
      if (!found.departs(tolerance_.value_or(2e-4))) continue;
      const auto kind = [&](const TensorFile& file) {
        return concat(name_of(file.tensors.at(found.name).dtype()), " ", describe(file.tensors.at(found.name).shape()));
      };
      const std::string how = found.comparable ? concat("by up to ", shortest(found.largest), ", among values up to ",
                                                        shortest(found.scale))
                                               : concat(kind(first), " against ", kind(second));
      print(concat(printable(found.name), " departs: ", how, "; the ", at, " tensors before it agree\n"));
      return 1;
    }
    print(concat("all ", differences.size(), " tensors agree\n"));
    return 0;
  }

  std::string first_;
  std::string second_;
  std::optional<double> tolerance_;
  std::vector<std::string> skipped_;
  std::vector<std::string> renamed_;
};

const bool kForwardAdded = add_command<Forward>("forward", "Run a model on named tensors") &&
                           add_command<Diff>("diff", "Name the first tensor that differs between two files");

}  // namespace
}  // namespace lamina::cli
