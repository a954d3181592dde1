#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/text/detail/byte_tokens.hpp>
#include <lamina/text/detail/normalizer.hpp>
#include <lamina/text/detail/regex.hpp>
#include <lamina/text/detail/strings.hpp>

namespace lamina::text::detail {

/// What a split does with the matches of its pattern.
enum class Delimiter { isolated, removed, merged_with_previous, merged_with_next, contiguous };

inline std::vector<Range> split(std::string_view text, const Regex& pattern, Delimiter delimiter, bool invert = false) {
  std::vector<Range> words;
  bool after_match = false;
  const auto add = [&](Range part, bool is_match) {
    if (part.begin == part.end) return;
    const bool joins = (delimiter == Delimiter::merged_with_previous && is_match && !after_match) ||
                       (delimiter == Delimiter::merged_with_next && !is_match && after_match) ||
                       (delimiter == Delimiter::contiguous && is_match == after_match);
    if (joins && !words.empty()) {
      words.back().end = part.end;
    } else if (!is_match || delimiter != Delimiter::removed) {
      words.push_back(part);
    }
    after_match = is_match;
  };
  std::size_t done = 0;
  for (const Range match : pattern.find_all(text)) {
    add({done, match.begin}, invert);
    add(match, !invert);
    done = match.end;
  }
  add({done, text.size()}, invert);
  return words;
}

/// The settings that the Metaspace pre-tokenizer and decoder share.
struct Metaspace {
  std::string mark;
  bool prefix_first = true, prefix_rest = true;

  explicit Metaspace(const JsonField& step) : mark(step["replacement"].filled_string()) {
    if (const JsonField scheme = step["prepend_scheme"]) {
      prefix_rest = scheme.string() == "always";
      prefix_first = prefix_rest || scheme.string() == "first";
      if (!prefix_first && scheme.string() != "never") scheme.refuse();
    }
    if (!step["add_prefix_space"].flag(true)) prefix_first = prefix_rest = false;
  }
};

/// Cuts text into the words that the subword model sees one at a time.
class PreTokenizer {
 public:
  /// Takes a word, and whether it is at the very start of the input.
  using Sink = std::function<void(std::string_view, bool)>;

  PreTokenizer() = default;
  explicit PreTokenizer(Regex pattern) { add_split(std::move(pattern), Delimiter::isolated); }
  explicit PreTokenizer(const JsonField& stage) {
    for_each_step(stage, "pretokenizers",
                  [&](const JsonField& step, const std::string& type) { read_step(step, type); });
    stage.expect(steps_.size() <= kMaxSteps, "a shorter sequence");
  }

  void operator()(std::string_view text, bool at_start, const Sink& sink) const { run(0, text, at_start, sink); }

 private:
  using Step = std::function<void(std::string_view, bool, const Sink&)>;
  static constexpr std::size_t kMaxSteps = 256;  // Each is a level of recursion.

  void run(std::size_t step, std::string_view text, bool at_start, const Sink& sink) const {
    if (text.empty()) return;
    if (step == steps_.size()) return sink(text, at_start);
    steps_[step](text, at_start, [&](std::string_view word, bool first) { run(step + 1, word, first, sink); });
  }

  void read_step(const JsonField& step, const std::string& type) {
    if (type == "Split") {
      add_split(read_pattern(step["pattern"]), read_delimiter(step["behavior"]), step["invert"].flag(false));
    } else if (type == "Digits") {
      add_split({step["individual_digits"].flag(false) ? R"(\p{N})" : R"(\p{N}+)", step.where()}, Delimiter::isolated);
    } else if (type == "WhitespaceSplit") {
      add_split({R"(\s+)", step.where()}, Delimiter::removed);
    } else if (type == "BertPreTokenizer") {
      add_split({R"(\s+)", step.where()}, Delimiter::removed);
      add_split({R"([\p{P}$+<=>^`|~])", step.where()}, Delimiter::isolated);
    } else if (type == "ByteLevel") {
      add_byte_level(step);
    } else if (type == "Metaspace") {
      add_metaspace(step);
    } else {
      step["type"].refuse();
    }
  }

  static Delimiter read_delimiter(const JsonField& behavior) {
    const std::string& name = behavior.string();
    if (name == "Isolated") return Delimiter::isolated;
    if (name == "Removed") return Delimiter::removed;
    if (name == "MergedWithPrevious") return Delimiter::merged_with_previous;
    if (name == "MergedWithNext") return Delimiter::merged_with_next;
    if (name == "Contiguous") return Delimiter::contiguous;
    behavior.refuse();
  }

  void add_split(Regex regex, Delimiter delimiter, bool invert = false) {
    steps_.emplace_back([=, pattern = std::move(regex)](std::string_view text, bool at_start, const Sink& sink) {
      for (const Range word : split(text, pattern, delimiter, invert)) sink(word.of(text), at_start && word.begin == 0);
    });
  }

  void add_byte_level(const JsonField& step) {
    if (step["add_prefix_space"].flag(true)) {
      steps_.emplace_back([](std::string_view text, bool at_start, const Sink& sink) {
        sink(concat(text.starts_with(' ') ? "" : " ", text), at_start);
      });
    }
    if (step["use_regex"].flag(true)) {
      add_split({R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)", step.where()},
                Delimiter::isolated);
    }
    steps_.emplace_back(
        [](std::string_view text, bool at_start, const Sink& sink) { sink(to_byte_alphabet(text), at_start); });
  }

  void add_metaspace(const JsonField& step) {
    const Metaspace space(step);
    steps_.emplace_back([space](std::string_view text, bool at_start, const Sink& sink) {
      const std::string marked = replace_all(text, " ", space.mark);
      const bool prefix = (at_start ? space.prefix_first : space.prefix_rest) && !marked.starts_with(space.mark);
      sink(prefix ? space.mark + marked : marked, at_start);
    });
    if (step["split"].flag(true)) add_split({Regex::escape(space.mark), step.where()}, Delimiter::merged_with_next);
  }

  std::vector<Step> steps_;
};

}  // namespace lamina::text::detail
