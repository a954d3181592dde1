// A chat service with OpenAI's protocol, on loopback only:
//   example_server MODEL --port N [--precision fast|exact] [--weights stored|int8|int4] [--context N] [--max-requests
//   N]
#include <iostream>
#include <map>
#include <random>

#include <CLI/CLI.hpp>
#include <httplib.h>
#include <nlohmann/json.hpp>

#include <lamina/hub/resolve.hpp>
#include <lamina/pipelines/text_engine.hpp>

namespace {

using namespace lamina;
using Json = nlohmann::json;

constexpr std::size_t kMaxBodyBytes = 4 << 20;
constexpr int kMaxDepth = 200;

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json error_object(const std::string& message) { return {{"error", {{"message", message}}}}; }

Index whole(const Json& value) {
  if (!value.is_number_integer()) throw InputError("expected a whole number");
  return value;
}

text::Message read_message(const Json& message) {
  using enum text::Role;
  const std::map<Json, text::Role> roles{
      {"system", system}, {"developer", system}, {"user", user}, {"assistant", assistant}};
  if (!roles.contains(message.at("role"))) throw InputError("the role ", dump(message["role"]), " is not supported");
  for (const auto& [key, value] : message.items()) {
    if (key != "role" && key != "content" && !value.empty()) throw InputError(key, " is not supported");
  }
  if (!message.at("content").is_array()) return {roles.at(message["role"]), message["content"]};
  std::string joined;
  for (const Json& part : message["content"]) joined += part.at("text").get<std::string>();
  return {roles.at(message["role"]), joined};
}

JsonSchema read_schema(const Json& format) {
  if (format["type"] == "json_object") return JsonSchema(R"({"type": "object"})");
  if (format["type"] != "json_schema") throw InputError("the type is text, json_object or json_schema");
  return JsonSchema(dump(format.at("json_schema").at("schema")));
}

/// One request, from its body to its last chunk.
class Completion {
 public:
  Completion(TextEngine& engine, const Json& body) : engine_(engine), request_(submit(body)) {}

  const char* content_type() const { return streams_ ? "text/event-stream" : "application/json"; }

  /// Sends what comes in a moment. False drops the connection, and with it this object, which cancels the request.
  bool send(httplib::DataSink& sink) {
    const auto write = [&](const std::string& bytes) { return sink.write(bytes.data(), bytes.size()); };
    const auto emit = [&](const Json& value) {
      return write(streams_ ? "data: " + dump(value) + "\n\n" : dump(value));
    };
    try {
      const auto on_piece = [&](const Piece& piece) {
        scores_.insert(scores_.end(), piece.scores.begin(), piece.scores.end());
        return !streams_ || emit(reply(piece, nullptr));
      };
      const auto answer = request_.wait_for(std::chrono::milliseconds(50), on_piece);
      if (!answer) return sink.is_writable();
      const bool cut = answer->reason == StopReason::max_tokens || answer->reason == StopReason::context_full;
      Json last = reply(streams_ ? Piece() : Piece{{}, answer->text, scores_}, cut ? "length" : "stop");
      last["usage"] = {{"prompt_tokens", answer->prompt_tokens},
                       {"completion_tokens", answer->tokens.size()},
                       {"total_tokens", answer->prompt_tokens + answer->tokens.size()},
                       {"prompt_tokens_details", {{"cached_tokens", answer->reused_tokens}}}};
      if (!emit(last) || (streams_ && !write("data: [DONE]\n\n"))) return false;
      sink.done();
      return true;
    } catch (const std::exception& error) {
      emit(error_object(error.what()));
      return false;
    }
  }

 private:
  Request submit(const Json& body) {
    if (!body.is_object()) throw InputError("the body must be a JSON object");
    TextRequestOptions options = engine_.defaults();
    options.generation.sampling.seed = std::random_device()();
    for (const auto& [key, value] : body.items()) {
      try {
        if (!value.is_null()) read_field(key, value, options.generation);
      } catch (const std::exception& error) {
        throw InputError(key, ": ", error.what());
      }
    }
    if (messages_.empty()) throw InputError("messages must be a list of one or more");
    return engine_.reply(messages_, options);
  }

  void read_field(const std::string& key, const Json& value, GenerateOptions& options) {
    const std::map<std::string, float*> numbers{{"temperature", &options.sampling.temperature},
                                                {"top_p", &options.sampling.top_p},
                                                {"presence_penalty", &options.presence_penalty},
                                                {"frequency_penalty", &options.frequency_penalty}};
    if (numbers.contains(key)) {
      *numbers.at(key) = static_cast<float>(value.get<double>());
    } else if (key == "messages") {
      for (const Json& message : value.get<Json::array_t>()) messages_.push_back(read_message(message));
    } else if (key == "max_tokens" || key == "max_completion_tokens") {
      options.max_tokens = std::min(whole(value), std::exchange(most_tokens_, whole(value)));
    } else if (key == "seed") {
      options.sampling.seed = whole(value);
    } else if (key == "stop") {
      if (value.size() > 16) throw InputError("there may be 16 at most");
      for (const Json& stop : value.is_array() ? value : Json::array({value})) options.stop_strings.push_back(stop);
    } else if (key == "logit_bias") {
      for (const auto& [id, bias] : value.get<std::map<std::string, float>>())
        options.logit_bias[static_cast<TokenId>(std::clamp<Index>(whole(Json::parse(id)), -1, 1 << 30))] = bias;
    } else if (key == "logprobs") {
      if (value.get<bool>()) options.top_scores = 0;  // The keys come sorted, so top_logprobs follows.
    } else if (key == "top_logprobs") {
      if (!options.top_scores || whole(value) > 20) throw InputError("it needs logprobs, and is at most 20");
      options.top_scores = whole(value);
    } else if (key == "response_format") {
      if (value.at("type") != "text") options.json = engine_.json_matcher(read_schema(value));
    } else if (key == "stream") {
      streams_ = value;
    } else if (key == "model") {
      model_ = value;
    } else if (key != "user" && key != "stream_options" && (key != "n" || value != 1)) {
      throw InputError("not supported");
    }
  }

  Json describe(const ScoredToken& token) const {
    const std::string bytes = engine_.tokenizer().bytes(token.id);
    return {{"token", bytes},
            {"logprob", token.log_probability},
            {"bytes", std::vector<unsigned char>(bytes.begin(), bytes.end())}};
  }

  Json reply(const Piece& piece, const Json& reason) {
    Json choice{{"index", 0}, {"finish_reason", reason}};
    Json& message = choice[streams_ ? "delta" : "message"] = {{"content", piece.text}};
    if (!std::exchange(begun_, true)) message["role"] = "assistant";
    for (const auto& [chosen, top] : piece.scores) {
      Json& others = choice["logprobs"]["content"].emplace_back(describe(chosen))["top_logprobs"] = Json::array();
      for (const ScoredToken& other : top) others.push_back(describe(other));
    }
    const char* kind = streams_ ? "chat.completion.chunk" : "chat.completion";
    return {{"id", id_}, {"object", kind}, {"created", created_}, {"model", model_}, {"choices", {choice}}};
  }

  TextEngine& engine_;
  std::vector<text::Message> messages_;
  std::string id_ = "chatcmpl-" + std::to_string(std::random_device()());
  std::time_t created_ = std::time(nullptr);
  std::string model_ = "lamina";
  Index most_tokens_ = std::numeric_limits<Index>::max();
  std::vector<TokenScores> scores_;  // Of the tokens that were passed on, which leaves out a stop string's.
  bool streams_ = false;
  bool begun_ = false;
  Request request_;  // Last, as submitting it fills the others.
};

/// Even a whole answer is sent as a chunk, since only a content provider can see that the client has left.
void answer(TextEngine& engine, const httplib::Request& request, httplib::Response& response,
            const httplib::ContentReader& read) {
  const auto refuse = [&](int status, const std::string& message) {
    response.status = status;
    response.set_content(dump(error_object(message)), "application/json");
  };
  if (request.is_multipart_form_data()) return refuse(400, "the body must be JSON");
  std::string body;  // httplib's own limit misses one that comes in chunks or compressed.
  read([&](const char* data, std::size_t size) { return body.append(data, size).size() <= kMaxBodyBytes; });
  if (body.size() > kMaxBodyBytes || response.status == 413) return refuse(413, "the body is larger than 4 MiB");
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth <= kMaxDepth ? true : throw InputError("the body nests deeper than ", kMaxDepth);
  };
  try {
    const auto completion = std::make_shared<Completion>(engine, Json::parse(body, shallow));
    const auto send = [completion](std::size_t /*offset*/, httplib::DataSink& sink) { return completion->send(sink); };
    response.set_chunked_content_provider(completion->content_type(), send);
  } catch (const QueueFull& error) {
    refuse(429, error.what());
  } catch (const std::exception& error) {
    refuse(400, error.what());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  using enum WeightFormat;
  const std::map<std::string, WeightFormat> formats{{"stored", stored}, {"int8", int8}, {"int4", int4}};
  std::string model;
  std::string precision = "fast";
  std::string weights = "stored";
  int port = 0;
  PipelineOptions options;
  EngineOptions limits{.max_requests = 32};
  CLI::App flags("Serves /v1/chat/completions on 127.0.0.1");
  flags.add_option("MODEL", model, "A folder or hub name")->required();
  flags.add_option("--port", port, "0 takes a free one")->required()->check(CLI::Range(0, 65535));
  flags.add_option("--precision", precision)->check(CLI::IsMember({"fast", "exact"}));
  flags.add_option("--weights", weights)->check(CLI::IsMember(formats));
  flags.add_option("--context", options.capacity, "The most positions of a request");
  flags.add_option("--max-requests", limits.max_requests, "Running or waiting")->check(CLI::Range(1, 1024));
  CLI11_PARSE(flags, argc, argv);

  options.load.weights = formats.at(weights);
  options.load.notice = [](std::string_view notice) { std::cerr << notice << '\n'; };
  if (precision == "exact") options.context.precision = Precision::exact;
  TextEngine engine(hub::resolve(model), options, {.require_chat_format = true}, limits);

  httplib::Server server;
  // A request holds its thread to the end, so some more must be there to refuse others.
  server.new_task_queue = [&] { return new httplib::ThreadPool(limits.max_requests + 64); };
  int listener = -1;
  server.set_socket_options([&](int socket) {  // The default would let a second server share the port in silence.
    const int on = 1;
    ::setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  server.set_tcp_nodelay(true).set_payload_max_length(kMaxBodyBytes);
  server.Post("/v1/chat/completions", [&](const auto& request, auto& response, const httplib::ContentReader& read) {
    answer(engine, request, response, read);
  });
  const char* host = "127.0.0.1";
  if (port == 0 ? (port = server.bind_to_any_port(host)) < 0 : !server.bind_to_port(host, port))
    throw ResourceError("cannot listen on port ", port);
  ::listen(listener, SOMAXCONN);  // With httplib's backlog of five, a burst of clients would wait for seconds.
  std::cout << "listening on http://" << host << ':' << port << '\n' << std::flush;
  return server.listen_after_bind() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
