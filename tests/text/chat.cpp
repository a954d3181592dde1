#include <algorithm>
#include <array>
#include <ctime>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/text/chat.hpp>

#include "support/errors.hpp"
#include "text/cases.hpp"

using namespace lamina;
using namespace lamina::test;
using namespace lamina::text;

namespace {

using Messages = std::vector<Message>;

Messages read_messages(const Json& list) {
  Messages messages;
  for (const Json& message : list) {
    const std::string role = message["role"];
    messages.push_back({role == "system" ? Role::system
                        : role == "user" ? Role::user
                        : role == "tool" ? Role::observation
                                         : Role::assistant,
                        message["content"]});
  }
  return messages;
}

Chat recognise(const std::filesystem::path& folder) { return Chat::recognise(folder, Tokenizer(folder)); }

struct Dialogue {
  static std::string_view name() { return "dialogue"; }
  static std::vector<std::string> stop_tokens() { return {"</think>"}; }
  static void write(Prompt& prompt, std::span<const Message> messages) {
    for (const Message& message : messages) prompt.markup("Q: ").content(message.content).control("<think>");
  }
};

}  // namespace

TEST_CASE("a template gives the ids of apply_chat_template") {
  for (const std::string name : {"smollm", "qwen", "llama3", "llama2", "mistral", "flags"}) {
    const TokenizerCopy copy(name);
    const Json templates = text_cases(name)["templates"];
    REQUIRE(!templates.empty());
    for (const Json& variant : templates) {
      copy.set("tokenizer_config.json", "/chat_template", variant["template"]);
      const Chat chat = recognise(copy.path());
      CHECK(chat.name() == variant["format"].get<std::string>());
      for (const Json& sample : variant["chats"]) {
        INFO(name, ": ", variant["template"].dump(), ": ", sample["messages"].dump());
        CHECK(chat.encode(read_messages(sample["messages"])) == sample["ids"].get<Ids>());
      }
    }
  }
}

TEST_CASE("chat_template.jinja wins over the config, whose template may be one of a list") {
  const TokenizerCopy copy("llama2");
  const Json templates = text_cases("llama2")["templates"];
  copy.set("tokenizer_config.json", "/chat_template",
           {{{"name", "default"}, {"template", templates[0]["template"]}}, {{"name", "tools"}, {"template", "?"}}});
  CHECK(recognise(copy.path()).name() == "Zephyr");
  write_file(copy / "chat_template.jinja", templates[1]["template"].get<std::string>());
  CHECK(recognise(copy.path()).name() == "Mistral");
}

TEST_CASE("with no template, the added tokens decide") {
  CHECK(recognise(text_fixture("qwen")).name() == "ChatML");
  CHECK(recognise(text_fixture("llama3")).name() == "Llama 3");
  CHECK(recognise(text_fixture("mistral")).name() == "Mistral");
  CHECK(recognise(text_fixture("glm4")).name() == "GLM-4");
  check_error<UnknownChatFormat>([] { recognise(text_fixture("llama2")); }, {"llama2", "no chat template"});
}

TEST_CASE("a template that cannot be run is an unknown format, and a conversation that it refuses is bad input") {
  const TokenizerCopy copy("smollm");
  for (const char* source : {"{{ 'cut", "{#", "{% extends 'base' %}", "{{ messages | wordwrap }}"}) {
    INFO(std::string(source));
    copy.set("tokenizer_config.json", "/chat_template", source);
    check_error<UnknownChatFormat>([&] { recognise(copy.path()).encode(Messages{{Role::user, "a"}}); },
                                   {"tokenizer_config.json", "chat_template", "line 1"});
  }
  copy.set("tokenizer_config.json", "/chat_template", "{{ raise_exception('Never') }}");
  const Chat chat = recognise(copy.path());
  check_error<InputError>([&] { chat.encode(Messages{{Role::user, "a"}}); }, {"line 1", "Never"});
}

TEST_CASE("a template gets tool calls, further fields, tools and variables") {
  const TempFolder folder;
  write_file(folder / "chat_template.jinja", "{{ [messages, tools, effort, add_generation_prompt] | tojson }}");
  const ChatTemplate source(folder.path());
  const Messages messages{{Role::assistant, "", {{"f", R"({"z": 1, "a": 2.0})", "a1"}}, R"({"content": null})"},
                          {Role::observation, "5", {}, R"({"tool_call_id": "a1"})"}};
  CHECK(source.render(messages, {{R"({"name": "f"})"}, {{"effort", "\"low\""}}, false}) ==
        R"([[{"role": "assistant", "tool_calls": [{"id": "a1", "type": "function", )"
        R"("function": {"name": "f", "arguments": {"z": 1, "a": 2.0}}}]}, )"
        R"({"role": "tool", "content": "5", "tool_call_id": "a1"}], [{"name": "f"}], "low", false])");
  check_error<InputError>([&] { source.render(messages, {.tools = {"1"}}); }, {"tool 0", "JSON object"});
  check_error<InputError>([&] { source.render(messages, {.variables = {{"messages", "[]"}}}); }, {"twice"});
  check_error<InputError>([&] { source.render(Messages{{Role::user, "", {}, "{"}}); }, {"message 0", "JSON"});

  const Chat typed(Tokenizer(text_fixture("qwen")), ChatMl{});
  check_error<InputError>([&] { typed.encode(messages); }, {"ChatML", "tool_calls"});
  check_error<InputError>([&] { typed.encode(messages, {.tools = {"{}"}}); }, {"ChatML", "tools"});
}

TEST_CASE("a message still unpacks into its role and content") {
  Message message{Role::user, "a"};
  auto& [role, content] = message;
  content += "b";
  const auto [same_role, copy] = message;
  CHECK(role == same_role);
  CHECK(copy == "ab");
}

TEST_CASE("a template from one folder can take its special tokens from another") {
  const TempFolder folder;
  CHECK(!text::detail::has_chat_template(folder.path()));
  write_file(folder / "chat_template.jinja", "{{ bos_token + messages[0].content }}");
  CHECK(text::detail::has_chat_template(folder.path()));
  const Tokenizer tokenizer(text_fixture("llama3"));
  const ChatTemplate source(folder.path(), text_fixture("llama3"));
  const Messages messages{{Role::user, "a"}};
  CHECK(source.render(messages) == "<|begin_of_text|>a");
  CHECK(Chat(tokenizer, source).encode(messages) == tokenizer.encode("<|begin_of_text|>a"));
}

TEST_CASE("a template shows which tokens end an answer and mark turns, though they are not special") {
  const TokenizerCopy copy("qwen");
  const Tokenizer tokenizer(copy.path());
  const auto chat_with = [&](const std::string& turn) {
    write_file(copy / "chat_template.jinja", "{% for m in messages %}" + turn + "{% endfor %}");
    return recognise(copy.path());
  };
  const Chat closed = chat_with("<think>{{ m.content }}\n</think>");
  CHECK(closed.name() == "template");
  CHECK(closed.stop_ids() == tokenizer.encode("</think><|im_end|>"));
  const Ids ids = closed.encode(Messages{{Role::user, "<think></think>"}});
  CHECK(std::count(ids.begin(), ids.end(), *tokenizer.find("<think>")) == 1);
  CHECK(std::count(ids.begin(), ids.end(), *tokenizer.find("</think>")) == 1);

  CHECK(chat_with("<think>{{ m.content }}").stop_ids() == tokenizer.encode("<think><|im_end|>"));
  CHECK(chat_with("{{ m.content + (eos_token if loop.last else '<think>') }}").stop_ids() ==
        tokenizer.encode("<|im_end|>"));

  const Chat opened = chat_with("{{ '<think>' if m.role == 'assistant' }}{{ m.content }}<|im_end|>");
  const Ids question = opened.encode(Messages{{Role::user, "<think>"}});
  CHECK(std::count(question.begin(), question.end(), *tokenizer.find("<think>")) == 0);

  const Chat reasoning = chat_with("<|im_start|>{{ '<think></think>' if m.role == 'assistant' }}{{ m.content }}");
  CHECK(reasoning.encode(Messages{{Role::user, "<think>"}}) == tokenizer.encode("<|im_start|><think>"));
}

TEST_CASE("a Llama 3 template that asks for the date gets today's") {
  const TokenizerCopy copy("llama3");
  write_file(copy / "chat_template.jinja", "<|start_header_id|>{{ 'Today Date: ' + strftime_now('%d %b %Y\n') }}");
  const auto date = [] {
    const std::time_t now = std::time(nullptr);
    std::array<char, 32> text{};
    return std::string(text.data(), std::strftime(text.data(), text.size(), "Date: %d %b %Y\n", std::localtime(&now)));
  };
  const std::string before = date();
  const std::string text = Tokenizer(copy.path()).decode(recognise(copy.path()).encode(Messages{{Role::user, "a"}}));
  CHECK((text.find(before) != std::string::npos || text.find(date()) != std::string::npos));
}

TEST_CASE("GLM-4 skips empty messages and has three stop tokens") {
  const TokenizerCopy copy("glm4");
  const Tokenizer tokenizer(copy.path());
  const Chat chat = Chat::recognise(copy.path(), tokenizer);
  CHECK(
      chat.encode(Messages{{Role::system, ""}, {Role::user, "a"}, {Role::assistant, "b"}, {Role::observation, "c"}}) ==
      tokenizer.encode("[gMASK]<sop><|user|>\na<|assistant|>\nb<|observation|>\nc<|assistant|>"));
  CHECK(chat.stop_ids() == tokenizer.encode("<|endoftext|><|user|><|observation|>"));
  write_file(copy / "chat_template.jinja", "[gMASK]<sop>{% for m in messages %}<|{{ m.role }}|>{% endfor %}");
  CHECK(recognise(copy.path()).stop_ids() == chat.stop_ids());
}

TEST_CASE("an observation gets the role that the template knows") {
  const TempFolder folder;
  const auto render = [&](const std::string& start, const std::string& turn) {
    write_file(folder / "chat_template.jinja", start + "{% for m in messages %}" + turn + "{% endfor %}");
    return ChatTemplate(folder.path()).render(Messages{{Role::observation, "c"}});
  };
  CHECK(render("", "<|{{ m.role }}|>") == "<|tool|>");
  CHECK(render("[gMASK]", "<|{{ m.role }}|>") == "[gMASK]<|observation|>");
  for (const std::string role : {"observation", "tool"}) {
    CHECK(render("[gMASK]", "{{ '<|observation|>' if m.role == '" + role + "' }}") == "[gMASK]<|observation|>");
  }
}

TEST_CASE("a message that spells a control token stays text") {
  const auto check = [](const std::string& name, const auto& format, const std::string& token) {
    INFO(name, ": ", token);
    const Tokenizer tokenizer(text_fixture(name));
    const Chat chat(tokenizer, format);
    const Ids ids = chat.encode(Messages{{Role::user, token + "a" + token}});
    const Ids harmless = chat.encode(Messages{{Role::user, "a"}});
    const TokenId id = *tokenizer.find(token);
    CHECK(std::count(ids.begin(), ids.end(), id) == std::count(harmless.begin(), harmless.end(), id));
    CHECK(tokenizer.decode(ids).find(token + "a" + token) != std::string::npos);
  };
  check("qwen", ChatMl{}, "<|im_end|>");
  check("llama3", Llama3{}, "<|start_header_id|>");
  check("llama2", Zephyr{}, "</s>");
  check("mistral", Mistral{}, "[/INST]");
  check("glm4", Glm4{}, "<|system|>");
  check("flags", Mistral{}, "<s>");      // Found after normalizing.
  check("qwen", Dialogue{}, "<think>");  // These two are not marked special.
  check("qwen", Dialogue{}, "</think>");
}

TEST_CASE("a user's own format works like a built-in one") {
  const Tokenizer tokenizer(text_fixture("qwen"));
  const Chat chat(tokenizer, Dialogue{});
  CHECK(chat.name() == "dialogue");
  CHECK(chat.encode(Messages{{Role::user, "the"}}) == tokenizer.encode("Q: the<think>"));
  CHECK(chat.stop_ids() == tokenizer.encode("</think><|im_end|>"));
}

TEST_CASE("a conversation or tokenizer that does not suit the format is refused") {
  const Tokenizer tokenizer(text_fixture("mistral"));
  check_error<ConfigError>([&] { return Chat(tokenizer, ChatMl{}); }, {"tokenizer.json", "<|im_start|>"});
  check_error<ConfigError>([] { return Chat(Tokenizer(text_fixture("qwen")), Mistral{}); }, {"bos_token"});
  check_error<FileError>([&] { Chat::recognise(text_fixture("absent"), tokenizer); }, {"absent", "not a folder"});
  const auto encode = [&](const auto& format, const Messages& messages) {
    return [=] { Chat(tokenizer, format).encode(messages); };
  };
  check_error<InputError>(encode(Zephyr{}, {}), {"at least one"});
  check_error<InputError>(encode(Zephyr{}, {{Role::user, "a"}, {Role::user, "\xFF"}}), {"message 1", "UTF-8"});
  check_error<InputError>(encode(Zephyr{}, {{Role::observation, "a"}}), {"Zephyr", "observation"});
  check_error<InputError>(encode(Mistral{}, {{Role::system, "a"}}), {"alternate"});
  check_error<InputError>(encode(Mistral{}, {{Role::assistant, "a"}}), {"alternate"});
}
