#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/save.hpp>
#include <lamina/pipelines/text.hpp>
#include <lamina/pipelines/text_engine.hpp>
#include <lamina/pipelines/text_families.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test::text_pipeline {

const PipelineOptions kExact{.context = {Precision::exact, 1}};

/// A random Llama with a ChatML tokenizer, whose answers have at most 12 tokens.
struct ChatFolder : TempFolder {
  explicit ChatFolder(const std::string& fields = R"("model_type": "llama")") {
    const std::string sizes = R"("vocab_size": 471, "hidden_size": 32, "intermediate_size": 32,
        "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 1024)";
    const auto config = LlamaConfig::from(ConfigFile::parse("{" + sizes + "}"));
    save_checkpoint(path(), export_weights<Llama<Cpu>>(random_weights(), config),
                    {.copy_files_from = fixture("text/smollm")});
    write_file(*this / "config.json", "{" + sizes + ", " + fields + "}");
    write_file(*this / "generation_config.json", R"({"max_new_tokens": 12})");
  }

  /// What a pipeline that has seen nothing answers.
  Ids fresh_answer(const std::vector<text::Message>& conversation) const {
    return TextPipeline(path(), kExact).reply(conversation).tokens;
  }

  /// Checks a next turn against such a pipeline.
  TextReply check_next_turn(TextPipeline& model, const std::string& question) const {
    std::vector<text::Message> conversation = model.messages();
    conversation.push_back({text::Role::user, question});
    TextReply reply = model.chat(question);
    CHECK(reply.tokens.size() >= 8);  // A stop id may come early by chance.
    CHECK(reply.tokens == fresh_answer(conversation));
    return reply;
  }
};

/// A user's backend: it wraps Cpu, and counts the ids that are embedded.
struct Counting {
  using Memory = Cpu::Memory;
  using Matrix = Cpu::Matrix;

  explicit Counting(const ContextOptions& options) : inner(options) {}
  auto pool() { return inner.pool(); }

  Cpu inner;
  static inline Index ids = 0;
};

template <class Op, class... Args>
  requires Implements<Cpu, Op>
void run(Counting& counting, const Op& op, Args&&... args) {
  if constexpr (std::same_as<Op, op::GatherRows>) [](auto y, const auto&...) { Counting::ids += y.rows(); }(args...);
  run(counting.inner, op, std::forward<Args>(args)...);
}

/// A user's family, whose config has a `model_type` of its own.
struct Alpaca : CausalLm<Counting> {
  struct Config : DecoderConfig {
    static Config from(const ConfigFile& file) {
      return {LlamaConfig::from(ConfigFile::parse(R"({"model_type": "llama"})").over(file))};
    }
  };
  using CausalLm::CausalLm;
};

TEST_CASE("a chat that may drop old turns keeps its system message and its latest ones") {
  const ChatFolder folder;
  PipelineOptions options = kExact;
  options.capacity = 200;
  Index notices = 0;
  options.load.notice = [&](std::string_view /*line*/) { ++notices; };
  TextPipeline model(folder.path(), options, {.drop_old_turns = true});
  model.messages().push_back({text::Role::system, "Be brief."});
  TextReply last;
  Index turns = 0;
  for (; notices == 0 && turns < 20; ++turns) last = model.chat("Question " + std::to_string(turns));
  std::vector<text::Message> kept = model.messages();
  REQUIRE(notices == 1);
  REQUIRE(kept.size() >= 5);
  CHECK(kept[0].content == "Be brief.");
  CHECK(kept[1].content == "Question " + std::to_string(turns - std::ssize(kept) / 2));
  CHECK(std::ssize(kept) / 2 < turns);
  check_error<CapacityError>([&] { model.chat(std::string(400, '7')); }, {"200"});
  CHECK(model.messages().size() == kept.size());
  CHECK(notices == 1);
  kept.pop_back();
  CHECK(last.tokens == folder.fresh_answer(kept));
}

TEST_CASE("a pipeline streams what the typed model generates") {
  const ChatFolder folder;
  TextPipeline model(folder.path(), kExact);
  std::string streamed;
  const TextReply reply = model.complete("Once upon", [&](std::string_view piece) { streamed += piece; });
  const auto typed = load<Llama<Cpu>>(folder.path());
  Context<Cpu> ctx(kExact.context);
  auto state = typed.make_state(ctx);
  CHECK(reply.tokens == generate(ctx, typed, state, model.tokenizer().encode("Once upon"), {.max_tokens = 12}).tokens);
  CHECK(reply.text == model.tokenizer().decode(reply.tokens));
  CHECK(streamed == reply.text);
  CHECK(model.messages().empty());
}

TEST_CASE("a user's family on a user's backend chats, and runs only what the cache lacks") {
  const ChatFolder stock;
  const ChatFolder own(R"("model_type": "alpaca")");
  check_error<ConfigError>([&] { TextPipeline{own.path()}; }, {"\"alpaca\"", "llama, mixtral, phi3, qwen3"});
  TextPipeline model(text_families<Cpu>().add(text_family<Counting, Alpaca>("alpaca")), own.path(), kExact);
  const TextReply first = stock.check_next_turn(model, "What is the capital of France?");
  CHECK(first.reused_tokens == 0);

  Counting::ids = 0;
  const TextReply second = stock.check_next_turn(model, "And of Spain?");
  CHECK(second.reused_tokens >= first.prompt_tokens);
  CHECK(Counting::ids == second.prompt_tokens - second.reused_tokens + 11);  // The last token has not run.
  CHECK(second.tokens != stock.fresh_answer({{text::Role::user, "And of Spain?"}}));
  REQUIRE(model.messages().size() == 4);
  CHECK(model.messages()[3].content == second.text);

  model.messages().resize(2);
  CHECK(stock.check_next_turn(model, "And of Spain?").reused_tokens == second.prompt_tokens - 1);
  model.messages()[0].content = "Where is Paris?";
  CHECK(stock.check_next_turn(model, "Why?").reused_tokens < first.prompt_tokens);
}

TEST_CASE("an empty function is no callback, and a callback's edits of the messages stay") {
  const ChatFolder folder;
  TextPipeline model(folder.path(), kExact);
  const Ids plain = model.complete("Once upon").tokens;
  CHECK(model.complete("Once upon", std::function<void(std::string_view)>()).tokens == plain);
  CHECK(model.complete("Once upon", static_cast<void (*)(std::string_view)>(nullptr)).tokens == plain);

  model.chat("Hello");
  const TextReply reply = model.chat("Why?", [&](std::string_view /*piece*/) { model.messages()[0].content = "Hi"; });
  REQUIRE(model.messages().size() == 4);
  CHECK(model.messages()[0].content == "Hi");
  CHECK(model.messages()[2].content == "Why?");
  CHECK(model.messages()[3].content == reply.text);
}

TEST_CASE("the repetition penalty covers the reused part of a prompt") {
  const ChatFolder folder;
  write_file(folder / "generation_config.json", R"({"max_new_tokens": 12, "repetition_penalty": 5})");
  TextPipeline model(folder.path(), kExact);
  const std::string story = model.complete("Once upon").text;
  const Ids cold = model.complete(story + story).tokens;
  const TextReply warm = model.complete(story + story);
  CHECK(warm.reused_tokens == warm.prompt_tokens - 1);
  CHECK(warm.tokens == cold);
}

TEST_CASE("a prefix that a window has overwritten runs again") {
  const ChatFolder folder(R"("model_type": "mistral", "sliding_window": 8)");
  TextPipeline model(folder.path(), kExact);
  std::string question;
  while (model.tokenizer().encode(question).size() < 400) question += "one, two, three, ";
  model.chat(question);
  model.messages().clear();
  CHECK(folder.check_next_turn(model, "one, two, four").reused_tokens == 0);
}

TEST_CASE("a callback that stops or throws leaves the chat usable") {
  const ChatFolder folder;
  TextPipeline model(folder.path(), kExact);
  model.chat("Hello");
  int pieces = 0;
  SUBCASE("it stops") {
    const TextReply cut = model.chat("Go on", [&](std::string_view /*piece*/) { return ++pieces < 3; });
    CHECK(pieces == 3);
    CHECK(cut.reason == StopReason::cancelled);
    REQUIRE(model.messages().size() == 4);
    CHECK(model.messages().back().content == cut.text);
  }
  SUBCASE("it throws") {
    const auto fail = [&](std::string_view /*piece*/) {
      if (++pieces == 3) throw std::runtime_error("the reader has left");
    };
    CHECK_THROWS_WITH(model.chat("Go on", fail), "the reader has left");
    CHECK(model.messages().size() == 2);
  }
  SUBCASE("it starts another answer") {
    const auto again = [&](std::string_view /*piece*/) { model.complete("Meanwhile"); };
    check_error<InputError>([&] { model.chat("Go on", again); }, {"inside its own callback"});
  }
  CHECK(folder.check_next_turn(model, "Go on, please").reused_tokens > 0);
}

TEST_CASE("bad prompts are refused and forgotten") {
  const ChatFolder folder;
  TextPipeline model(folder.path(), {.context = kExact.context, .capacity = 48});
  check_error<CapacityError>([&] { model.chat(std::string(200, '#')); }, {"context is full", "capacity is 48"});
  check_error<InputError>([&] { model.chat("\xFF"); }, {"UTF-8"});
  check_error<InputError>([&] { model.complete(""); }, {"empty"});
  CHECK(model.messages().empty());
  folder.check_next_turn(model, "Hello");
  model.generation().max_tokens = 100;
  const TextReply cut = model.complete("Hello");
  CHECK(cut.reason == StopReason::context_full);
  CHECK(cut.prompt_tokens + std::ssize(cut.tokens) == 49);
}

TEST_CASE("each sampled answer takes the next seed") {
  const ChatFolder folder;
  TextPipeline model(folder.path(), kExact);
  model.generation().sampling = {.temperature = 5.0F, .seed = 7};
  const Ids first = model.complete("Hello").tokens;
  CHECK(model.complete("Hello").tokens != first);
  model.generation().sampling.seed = 7;
  CHECK(model.complete("Hello").tokens == first);
}

TEST_CASE("a folder with an unknown chat format completes text, and chats once it is given one") {
  const ChatFolder known;
  const ChatFolder folder;
  write_file(folder / "chat_template.jinja", "{% include 'turns' %}");
  TextPipeline model(folder.path(), kExact);
  CHECK(model.complete("Hello").tokens.size() == 12);
  CHECK_THROWS_AS(model.chat("Hello"), text::UnknownChatFormat);
  CHECK_THROWS_AS(TextPipeline(folder.path(), {}, {.require_chat_format = true}), text::UnknownChatFormat);
  model.set_chat_format(text::Chat(model.tokenizer(), text::ChatMl{}));
  known.check_next_turn(model, "Hello");
  TextPipeline borrowed(folder.path(), kExact, {.tokenizer = known.path(), .require_chat_format = true});
  known.check_next_turn(borrowed, "Hello");
}

TEST_CASE("a capacity past the model's own limit gives a notice") {
  const ChatFolder folder;
  std::vector<std::string> notices;
  PipelineOptions options{.load = {.notice = [&](std::string_view line) { notices.emplace_back(line); }}};
  const TextPipeline within(folder.path(), options);
  CHECK(notices.empty());
  options.capacity = 1025;
  const TextPipeline past(folder.path(), options);
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].find("1024 positions, not 1025") != std::string::npos);
}

TEST_CASE("a folder's stop strings end a pipeline's answer") {
  const ChatFolder folder;
  write_file(folder / "generation_config.json", R"({"max_new_tokens": 12, "stop_strings": "e"})");
  int notices = 0;
  TextPipeline model(folder.path(), {.load = {.notice = [&](std::string_view) { ++notices; }}});
  const TokenId letter = model.tokenizer().encode("e").at(0);
  model.generation().logit_bias[letter] = 1000.0F;
  const TextReply reply = model.chat("Hello");
  CHECK(reply.reason == StopReason::stop_string);
  CHECK(reply.text.empty());
  CHECK(notices == 0);
}

TEST_CASE("a text engine answers as a pipeline does, with a draft model too") {
  const ChatFolder folder;
  const std::vector<text::Message> conversation{{text::Role::user, "Hello"}};
  TextPipeline alone(folder.path(), kExact);
  TextEngine engine(folder.path(), kExact, {.draft = folder.path()});
  TextRequestOptions eager = engine.defaults();
  CHECK(eager.generation.draft_cost == GenerateOptions().draft_cost + 1.0F);
  eager.generation.draft_cost = 0.0F;
  Request reply = engine.reply(conversation, eager);
  Request completion = engine.complete("Once upon", engine.defaults());
  const Generation replied = reply.wait();
  CHECK(replied.text == alone.reply(conversation).text);
  CHECK(replied.accepted_tokens > 0);
  CHECK(completion.wait().text == alone.complete("Once upon").text);
  check_error<InputError>([&] { engine.complete("a", {.adapter = "absent"}).wait(); }, {"absent"});
  check_error<InputError>([&] { engine.complete("a", {.chat = {.tools = {"{}"}}}).wait(); }, {"tools"});
}

TEST_CASE("a text engine's requests take adapters by name") {
  const std::filesystem::path base = golden("llama-peft");
  const TextOptions text{.tokenizer = fixture("text/smollm")};
  const auto alone = [&](const std::filesystem::path& adapter) {
    TextPipeline model(base, {.load = {.adapter = adapter}, .context = kExact.context}, text);
    model.generation().max_tokens = 8;
    return model.complete("!").tokens;
  };
  TextEngine engine(base, kExact, text);
  engine.add_adapter("tuned", base / "adapter");
  TextRequestOptions options = engine.defaults();
  options.generation.max_tokens = 8;
  Request plain = engine.complete("!", options);
  options.adapter = "tuned";
  CHECK(engine.complete("!", options).wait().tokens == alone(base / "adapter"));
  CHECK(plain.wait().tokens == alone({}));
  CHECK(alone({}) != alone(base / "adapter"));
}

}  // namespace lamina::test::text_pipeline
