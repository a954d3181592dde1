#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/text/chat_options.hpp>
#include <lamina/text/detail/jinja/json_reader.hpp>
#include <lamina/text/detail/template_set.hpp>
#include <lamina/text/prompt.hpp>

namespace lamina::text::detail {

/// Turns what a caller passes into a template's variables, and decides whose text each string is.
class ChatRequest {
  using Dict = jinja::Dict;
  using Kind = jinja::Kind;
  using Value = jinja::Value;

 public:
  ChatRequest(jinja::Budget& budget, std::string_view json) : budget_(budget) {
    const Value request = read_object(decode_text(json), "the request");
    for (const auto& [name, value] : request.dict().members) set(variables_, name.view(), value);
  }

  /// `observation` is what the template calls that role.
  ChatRequest(jinja::Budget& budget, std::span<const Message> messages, const ChatOptions& options,
              std::string_view observation)
      : budget_(budget) {
    jinja::Values turns, tools;
    for (const Message& message : messages) {
      turns.push_back(convert(message, observation, concat("message ", turns.size())));
    }
    for (const std::string& tool : options.tools) tools.push_back(read_object(tool, concat("tool ", tools.size())));
    set(variables_, "messages", budget_.list(std::move(turns)));
    if (!tools.empty()) set(variables_, "tools", budget_.list(std::move(tools)));
    if (!options.add_generation_prompt) set(variables_, "add_generation_prompt", Value::boolean(false));
    for (const auto& [name, json] : options.variables) {
      require_utf8(name, "the name of a template variable");
      if (find(name) != nullptr) throw InputError("the template variable ", name, " is given twice");
      set(variables_, name, read(json, "the template variable " + name));
    }
  }

  /// A dict of the variables, once they are checked.
  Value variables() {
    for (const char* name : {"continue_final_message", "chat_template"}) {  // Options of transformers, not variables.
      if (const Value* set = find(name); set != nullptr && set->truth()) throw InputError(name, " is not implemented");
    }
    for (const char* name : {"messages", "tools", "documents"}) {
      const Value* list = find(name);
      if (list == nullptr || !list->given()) continue;
      const auto is_object = [](const Value& item) { return item.is(Kind::dict); };
      if (!list->is(Kind::list) || !std::all_of(list->items().begin(), list->items().end(), is_object)) {
        throw InputError(name, " must be a list of JSON objects");
      }
    }
    const Value* messages = find("messages");
    if (messages == nullptr || !messages->truth()) throw InputError("a conversation needs at least one message");
    jinja::Values turns;
    for (const Value& message : messages->items()) turns.push_back(normalized(message.dict()));
    set(variables_, "messages", budget_.list(std::move(turns)));
    Dict all;
    for (const auto& [name, value] : variables_.members) {
      const bool is_token = name.view().ends_with("_token") && value.is(Kind::string);
      budget_.set(all, name, is_token ? budget_.string(jinja::Text(value.view())) : with_labels(value, true));
    }
    return budget_.dict(std::move(all));
  }

 private:
  const Value* find(std::string_view name) { return budget_.find(variables_, Value::constant(name)); }
  void set(Dict& dict, std::string_view name, const Value& value) { budget_.set(dict, Value::constant(name), value); }

  Value string(std::string_view text, const std::string& what) {
    require_utf8(text, what);
    return budget_.string(jinja::Text(text, jinja::Author::caller));
  }

  Value read(std::string_view json, const std::string& what) {
    try {
      return jinja::JsonReader::read(budget_, json);
    } catch (const jinja::Fault& fault) {
      throw InputError(what, ": ", jinja::readable(fault));
    }
  }

  Value read_object(std::string_view json, const std::string& what) {
    Value value = read(json, what);
    if (!value.is(Kind::dict)) throw InputError(what, ": expected a JSON object");
    return value;
  }

  Value convert(const ToolCall& call, const std::string& what) {
    Dict function, whole;
    set(function, "name", string(call.name, what + ": the name of a tool call"));
    set(function, "arguments", read(call.arguments, what + ": the arguments of a tool call"));
    if (!call.id.empty()) set(whole, "id", string(call.id, what + ": the id of a tool call"));
    set(whole, "type", Value::constant("function"));
    set(whole, "function", budget_.dict(std::move(function)));
    return budget_.dict(std::move(whole));
  }

  Value convert(const Message& message, std::string_view observation, const std::string& what) {
    const std::array<std::string_view, 4> roles{"system", "user", "assistant", observation};
    Dict turn;
    set(turn, "role", Value::constant(roles.at(static_cast<std::size_t>(message.role))));
    set(turn, "content", string(message.content, what));
    jinja::Values calls;
    for (const ToolCall& call : message.tool_calls) calls.push_back(convert(call, what));
    if (!calls.empty()) set(turn, "tool_calls", budget_.list(std::move(calls)));
    const Value fields = read_object(message.fields.empty() ? "{}" : message.fields, "the fields of " + what);
    for (const auto& [name, value] : fields.dict().members) budget_.set(turn, name, value);
    return budget_.dict(std::move(turn));
  }

  /// As transformers does, leaves out a message's null members, and gives its reasoning the names that templates read.
  Value normalized(const Dict& message) {
    const Value* reasoning = nullptr;
    for (const char* name : {"reasoning", "thinking", "reasoning_content"}) {  // The last one wins.
      const Value* found = budget_.find(message, Value::constant(name));
      if (found != nullptr && found->given()) reasoning = found;
    }
    Dict turn;
    if (reasoning != nullptr) set(turn, "thinking", *reasoning);
    for (const auto& [name, value] : message.members) {
      if (value.given()) budget_.set(turn, name, value);
    }
    if (reasoning != nullptr) set(turn, "reasoning_content", *reasoning);
    return budget_.dict(std::move(turn));
  }

  /// Templates build control tokens around labels, as in `'<|' + message.role + '|>'`. So a role, a type or a whole
  /// variable counts as the template's own text if it is one word, which cannot hold a token's brackets.
  Value with_labels(const Value& value, bool is_label) {
    if (value.is(Kind::list)) {
      jinja::Values items;
      for (const Value& item : value.items()) items.push_back(with_labels(item, false));
      return budget_.list(std::move(items));
    }
    if (value.is(Kind::dict)) {
      Dict dict;
      for (const auto& [key, member] : value.dict().members) {
        budget_.set(dict, key, with_labels(member, key.view() == "role" || key.view() == "type"));
      }
      return budget_.dict(std::move(dict));
    }
    const bool trusted =
        is_label && value.is(Kind::string) && trim_start(value.view(), jinja::is_name_character).empty();
    return trusted ? budget_.string(jinja::Text(value.view())) : value;
  }

  jinja::Budget& budget_;
  Dict variables_;
};

/// Returns `work()`, and gives the engine's faults their public types.
template <class Work>
auto with_public_errors(Work work) {
  try {
    return work();
  } catch (const jinja::Unsupported& fault) {
    throw UnknownChatFormat(fault.what());
  } catch (const jinja::Fault& fault) {
    throw InputError(fault.what());
  }
}

/// Renders the ChatRequest that `parts` make.
template <class... Parts>
jinja::Text render_request(const TemplateSet& templates, const Parts&... parts) {
  return with_public_errors([&] {
    jinja::Budget budget;
    return templates.render(budget, ChatRequest(budget, parts...).variables());
  });
}

}  // namespace lamina::text::detail
