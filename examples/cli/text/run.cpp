// `run`, `prompt` and `tokenize`: text in, text or ids out.
#include <algorithm>
#include <limits>

#include <unistd.h>

#include <lamina/pipelines/plain_text.hpp>
#include <lamina/pipelines/text.hpp>

#include "common.hpp"
#include "input.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace lamina::cli {
namespace {

std::string piped_text() { return decoded_text(read_input("-"), "standard input"); }

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t") == line.npos; }

class Run : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.text("--prompt", prompt_, "What to answer; without it, each line of standard input is a turn of a chat");
    flags.text("--system", system_, "The system message");
    flags.texts("--template-var", variables_, "NAME=JSON for the chat template, such as enable_thinking=false");
    flags.flag("--raw", raw_, "Continues the prompt, or all of standard input, with no chat format");
    flags.text("--tokenizer", tokenizer_, "Another folder or hub name to take the tokenizer from");
    flags.whole("--max-tokens", max_tokens_, {0, std::numeric_limits<Index>::max()}, "The longest answer");
    flags.number("--temperature", temperature_, {0, 100}, "0 is greedy; sampling defaults are the checkpoint's");
    flags.whole("--top-k", top_k_, {0, 1 << 24}, "0 keeps all");
    flags.number("--top-p", top_p_, {0, 1}, "1 keeps all");
    flags.number("--min-p", min_p_, {0, 1}, "0 keeps all");
    flags.number("--repetition-penalty", penalty_, {0.01, 100}, "1 is none");
    flags.texts("--stop", stop_strings_, "Ends the answer before this text");
    flags.flag("--json", any_json_, "Keeps the answer to JSON");
    flags.text("--json-schema", schema_, "Keeps the answer to the JSON Schema in this file");
    flags.text("--draft", draft_, "A smaller model with the same tokenizer, whose guesses are checked several at once");
    flags.flag("--draft-ngrams", ngrams_, "Takes such guesses from the text so far, for answers that quote it");
  }

  void apply_flags(GenerateOptions& options) const {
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
    options.stop_strings.insert(options.stop_strings.end(), stop_strings_.begin(), stop_strings_.end());
    if (ngrams_) options.drafter = draft_from_ngrams;
  }

  text::ChatOptions chat_options() const {
    text::ChatOptions options;
    for (const std::string& variable : variables_) {
      const std::size_t equals = variable.find('=');
      if (equals == 0 || equals == std::string::npos) throw UsageError("--template-var needs NAME=JSON: " + variable);
      options.variables[variable.substr(0, equals)] = variable.substr(equals + 1);
    }
    return options;
  }

  /// Ends an answer that has been printed as it came.
  void finish(const TextReply& reply) const {
    print("\n");
    if (reply.reason == StopReason::context_full)
      note("lamina: the context is full, so the answer was cut; raise --context");
    const bool whole = reply.reason == StopReason::json_end || reply.reason == StopReason::stop_id;
    if ((any_json_ || schema_) && !whole) note("lamina: the answer was cut before the end of its JSON");
    if (reply.tokens.size() < 2) return;
    const auto steps = static_cast<double>(reply.tokens.size() - (reply.reason == StopReason::stop_id ? 0 : 1));
    note(concat(reply.prompt_tokens, " prompt tokens in ", fixed(reply.prompt_seconds, 2), " s; ", reply.tokens.size(),
                " new tokens at ", fixed(steps / reply.answer_seconds, 1), " a second"));
    if (ngrams_ || draft_)
      note(concat(reply.accepted_tokens, " of ", reply.drafted_tokens, " drafted tokens were right"));
  }

  /// A person can try again after bad input, and stop an answer.
  void chat_on_terminal(TextPipeline& model) const {
    for (Terminal terminal;;) {
      try {
        const std::optional<std::string> line = terminal.ask();
        if (!line) return;
        if (is_blank(*line)) continue;
        const StopRequest stop(StopRequest::On::answer);
        finish(model.chat(*line, [&](std::string_view piece) { return print(piece), !stop.stops_job(); }));
        if (stop.stops_job()) show_notice("the answer was stopped; Ctrl-D ends the chat");
      } catch (const InputError& error) {
        show_notice(explain(error));
      }
    }
  }

  void chat_on_pipe(TextPipeline& model) const {
    for (InputLines input; const std::optional<std::string> line = input.next();) {
      if (!is_blank(*line)) finish(model.chat(*line, print));
    }
  }

  TextPipeline open() const {
    const auto [folder, options] = common_.locate_model(TextPipeline::check);
    const auto families = common_.families();
    TextOptions text{.require_chat_format = !raw_, .drop_old_turns = true};
    if (!tokenizer_.empty()) text.tokenizer = resolve(tokenizer_, Fetch::tokenizer);
    const FolderCheck is_text = [&](const std::filesystem::path& configs) { TextPipeline::check(families, configs); };
    if (draft_) text.draft = resolve(*draft_, Fetch::model, is_text);
    try {
      return {families, folder, options, text};
    } catch (const text::UnknownChatFormat& error) {
      throw ConfigError(error.what(), "; --raw continues plain text without one");
    }
  }

  int run() override {
    if (raw_ && system_) throw UsageError("--system needs a chat format, so it does not go with --raw");
    if (raw_ && !variables_.empty())
      throw UsageError("--template-var needs a chat template, so it does not go with --raw");
    if (draft_ && ngrams_) throw UsageError("--draft and --draft-ngrams do not go together");
    if (draft_ && draft_->empty()) throw UsageError("--draft needs a folder or a hub name");
    if (std::ranges::count(stop_strings_, "") != 0) throw UsageError("--stop needs some text");
    const text::ChatOptions variables = chat_options();
    const JsonSchema schema = schema_ ? JsonSchema::read(*schema_) : JsonSchema();
    if (raw_ && !prompt_) prompt_ = piped_text();
    if (prompt_ && prompt_->empty()) throw InputError("the prompt is empty");
    TextPipeline model = open();
    apply_flags(model.generation());
    if (any_json_ || schema_) model.generation().json = model.json_matcher(schema);
    model.chat_options() = variables;
    if (system_) model.messages().push_back({text::Role::system, *system_});
    if (prompt_) {
      const bool told = tell_of_unread_input("--prompt");
      finish(raw_ ? model.complete(*prompt_, print) : model.chat(*prompt_, print));
      if (!told) tell_of_unread_input("--prompt");  // Its writer may be slow.
    } else if (::isatty(STDIN_FILENO) != 0) {
      chat_on_terminal(model);
    } else {
      chat_on_pipe(model);
    }
    return 0;
  }

  Common common_;
  std::optional<std::string> prompt_;
  std::optional<std::string> system_;
  std::vector<std::string> variables_;
  std::string tokenizer_;
  bool raw_ = false;
  std::vector<std::string> stop_strings_;
  bool any_json_ = false;
  std::optional<std::string> schema_;
  std::optional<std::string> draft_;
  bool ngrams_ = false;
  std::optional<Index> max_tokens_;
  std::optional<Index> top_k_;
  std::optional<double> temperature_;
  std::optional<double> top_p_;
  std::optional<double> min_p_;
  std::optional<double> penalty_;
};

void print_ids(const std::vector<TokenId>& ids) {
  std::string line;
  for (const TokenId id : ids) line.append(line.empty() ? "" : " ").append(std::to_string(id));
  print(line += '\n');
}

class ShowPrompt : public Command {
  void declare(Flags& flags) override {
    model_.declare(flags, "A folder or hub name with a chat template");
    flags.flag("--ids", ids_, "Prints the ids, and not the text");
  }

  int run() override {
    const std::filesystem::path folder = model_.folder(Fetch::tokenizer);
    const PipelineOptions options = Common().pipeline_options();
    const text::ChatTemplate source = TextPipeline::open_chat_template(folder, options);
    if (ids_) {
      print_ids(text::Chat(TextPipeline::open_tokenizer(folder, options), source).encode_json(piped_text()));
    } else {
      print(source.render_json(piped_text()));
    }
    return 0;
  }

  ModelArgument model_;
  bool ids_ = false;
};

class Tokenize : public Command {
  void declare(Flags& flags) override { model_.declare(flags, "A folder or hub name with a tokenizer"); }

  int run() override {
    const auto tokenizer = TextPipeline::open_tokenizer(model_.folder(Fetch::tokenizer), Common().pipeline_options());
    print_ids(tokenizer.encode(read_input("-")));
    return 0;
  }

  ModelArgument model_;
};

const bool kRunAdded = add_command<Run>("run", "Answer a prompt, or chat") &&
                       add_command<ShowPrompt>("prompt", "Print the chat prompt for the JSON on standard input") &&
                       add_command<Tokenize>("tokenize", "Print the ids of standard input");

}  // namespace
}  // namespace lamina::cli
