// `run` and `tokenize`: text in, text or ids out.
#include <chrono>
#include <cstdio>
#include <iostream>
#include <limits>

#include <unistd.h>

#include <lamina/text/chat.hpp>
#include <lamina/text/stream_decoder.hpp>

#include "family.hpp"
#include "text_stream.hpp"

namespace lamina::cli {
namespace {

class Run : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.text("--prompt", prompt_, "What to answer; without it, each line of standard input is a turn of a chat");
    flags.text("--system", system_, "The system message");
    flags.flag("--raw", raw_, "Continues the prompt, or all of standard input, with no chat format");
    flags.text("--tokenizer", tokenizer_, "Another folder or hub name to take the tokenizer from");
    flags.whole("--max-tokens", max_tokens_, {0, std::numeric_limits<Index>::max()}, "The longest answer");
    flags.number("--temperature", temperature_, {0, 100}, "0 is greedy; sampling defaults are the checkpoint's");
    flags.whole("--top-k", top_k_, {0, 1 << 24}, "0 keeps all");
    flags.number("--top-p", top_p_, {0, 1}, "1 keeps all");
    flags.number("--min-p", min_p_, {0, 1}, "0 keeps all");
    flags.number("--repetition-penalty", penalty_, {0.01, 100}, "1 is none");
  }

  GenerateOptions options_for(const std::filesystem::path& folder) const {
    GenerateOptions options = GenerateOptions::read(folder);
    SamplingOptions& sampling = options.sampling;
    const auto take = [](float& option, std::optional<double> given) {
      option = static_cast<float>(given.value_or(option));
    };
    take(sampling.temperature, temperature_);
    take(sampling.top_p, top_p_);
    take(sampling.min_p, min_p_);
    take(sampling.repetition_penalty, penalty_);
    sampling.top_k = top_k_.value_or(sampling.top_k);
    sampling.seed = common_.seed_or_fresh();
    options.max_tokens = max_tokens_.value_or(options.max_tokens);
    return options;
  }

  /// Prints the answer as it comes, and returns it. A raw answer is decoded after its prompt, to keep a leading space.
  std::string answer(TextStream& stream, const text::Tokenizer& tokenizer, const std::vector<TokenId>& prompt) {
    using Clock = std::chrono::steady_clock;
    text::StreamDecoder decoder(tokenizer);
    for (std::size_t at = 0; raw_ && at < prompt.size(); ++at) decoder.push(prompt[at]);
    std::string said;
    const auto say = [&](const std::string& piece) {
      print(piece);
      said += piece;
    };
    const Clock::time_point start = Clock::now();
    std::optional<Clock::time_point> first;
    const Generation result = stream.complete(prompt, options_, [&](TokenId id) {
      if (!first) first = Clock::now();
      say(decoder.push(id));
      return true;
    });
    ++options_.sampling.seed;
    say(decoder.finish());
    print("\n");
    if (result.reason == StopReason::context_full)
      note("lamina: the context is full, so the answer was cut; raise --context");
    if (result.tokens.size() < 2) return said;
    const auto steps = static_cast<double>(result.tokens.size() - (result.reason == StopReason::stop_id ? 0 : 1));
    const auto seconds = [](Clock::duration time) { return std::chrono::duration<double>(time).count(); };
    note(detail::concat(prompt.size(), " prompt tokens in ", fixed(seconds(*first - start), 2), " s; ",
                        result.tokens.size(), " new tokens at ", fixed(steps / seconds(Clock::now() - *first), 1),
                        " a second"));
    return said;
  }

  static bool next_line(std::string& line) {
    do {
      if (::isatty(STDIN_FILENO) != 0) std::fputs("> ", stderr);
      if (!std::getline(std::cin, line)) return false;
      if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (line.ends_with('\r')) line.pop_back();
    } while (line.empty());
    return true;
  }

  static text::Chat chat_format(const std::filesystem::path& folder, const text::Tokenizer& tokenizer) {
    try {
      return text::Chat::recognise(folder, tokenizer);
    } catch (const text::UnknownChatFormat& error) {
      throw ConfigError(error.what(), "; --raw continues plain text without one");
    }
  }

  int run() override {
    if (raw_ && system_) throw UsageError("--system needs a chat format, so it does not go with --raw");
    if (raw_ && !prompt_) prompt_ = read_standard_input();
    if (prompt_ && prompt_->empty()) throw InputError("the prompt is empty");
    const std::filesystem::path folder = resolve(common_.model);
    const std::string& family = family_of(common_, folder).name;
    if (family != "llama" && family != "qwen3" && family != "chatglm")
      throw InputError(folder, ": ", family, " is not a text model");
    const std::filesystem::path tokenizer_folder = tokenizer_.empty() ? folder : resolve(tokenizer_, Fetch::tokenizer);
    const text::Tokenizer tokenizer(tokenizer_folder);
    options_ = options_for(folder);
    if (tokenizer.eos()) options_.stop_ids.push_back(*tokenizer.eos());
    const auto open = provided<OpenTextStream>(common_);
    if (raw_) {
      const std::vector<TokenId> ids = tokenizer.encode(*prompt_, {.add_special_tokens = true});
      answer(*open(common_, folder), tokenizer, ids);
      return 0;
    }
    const text::Chat chat = chat_format(tokenizer_folder, tokenizer);
    for (const TokenId id : chat.stop_ids()) options_.stop_ids.push_back(id);
    const std::unique_ptr<TextStream> stream = open(common_, folder);
    std::vector<text::Message> messages;
    if (system_) messages.push_back({text::Role::system, *system_});
    const auto take_turn = [&](const std::string& question) {
      messages.push_back({text::Role::user, question});
      messages.push_back({text::Role::assistant, answer(*stream, tokenizer, chat.encode(messages))});
    };
    if (prompt_) take_turn(*prompt_);
    for (std::string line; !prompt_ && next_line(line);) {
      try {
        take_turn(line);
      } catch (const InputError& error) {
        if (::isatty(STDIN_FILENO) == 0) throw;  // A person can try again; a script must notice.
        messages.pop_back();
        note(detail::concat("lamina: ", error.what()));
      }
    }
    return 0;
  }

  Common common_;
  std::optional<std::string> prompt_;
  std::optional<std::string> system_;
  std::string tokenizer_;
  bool raw_ = false;
  std::optional<Index> max_tokens_;
  std::optional<Index> top_k_;
  std::optional<double> temperature_;
  std::optional<double> top_p_;
  std::optional<double> min_p_;
  std::optional<double> penalty_;
  GenerateOptions options_;
};

class Tokenize : public Command {
  void declare(Flags& flags) override { flags.text("model", model_, "A folder or hub name with a tokenizer"); }

  int run() override {
    const text::Tokenizer tokenizer(resolve(model_, Fetch::tokenizer));
    std::string line;
    for (const TokenId id : tokenizer.encode(read_standard_input()))
      line += detail::concat(line.empty() ? "" : " ", id);
    print(line += '\n');
    return 0;
  }

  std::string model_;
};

const bool kAdded = add_command<Run>("run", "Answer a prompt, or chat") &&
                    add_command<Tokenize>("tokenize", "Print the ids of standard input");

}  // namespace
}  // namespace lamina::cli
