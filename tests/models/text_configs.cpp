#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

std::vector<Index> windows_of(const std::string& fields) {
  std::vector<Index> windows;
  for (const BlockOptions& block : LlamaConfig::from(tiny_config(fields)).blocks)
    windows.push_back(block.attention.window);
  return windows;
}

}  // namespace

TEST_CASE("a null field does not hide a default") {
  CHECK(ConfigFile::parse(R"({"a": null})").over(ConfigFile::parse(R"({"a": 3})")).size("a") == 3);
}

TEST_CASE("RoPE is read in the old and the new spelling") {
  for (const char* fields :
       {R"("rope_theta": 5e5, "rope_scaling": {"type": "linear", "factor": 2})",
        R"("rope_theta": 500000, "rope_scaling": {"rope_type": "linear", "factor": 2.0})",
        R"("rope_theta": 5e5, "rope_scaling": {"type": "linear", "factor": 2}, "rope_parameters": {"rope_theta": 5e5})",
        R"("rope_scaling": {"type": "linear", "factor": 2, "rope_theta": 5e5}, "rope_parameters": {"rope_theta": 9})",
        R"("rope_scaling": null, "rope_parameters": {"rope_theta": 5e5, "rope_type": "linear", "factor": 2})",
        R"("rope_parameters": {"full_attention": {"rope_theta": 5e5, "rope_type": "linear", "factor": 2}})"}) {
    const RopeOptions rope = LlamaConfig::from(tiny_config(fields)).blocks[0].attention.rope;
    CHECK(rope.theta == 5e5);
    CHECK(rope.scaling.factor == 2.0);
  }
}

TEST_CASE("YaRN stretches the positions that a model was made for") {
  const auto positions = [](const std::string& factor) {
    return LlamaConfig::from(
               tiny_config(R"("max_position_embeddings": 100, "rope_scaling": {"type": "yarn", "factor": )" + factor +
                           "}"))
        .max_positions;
  };
  CHECK(positions("4") == 400);
  CHECK(positions("0.5") == 100);
  CHECK(positions("1e38") == StateOptions::kEndless);
}

TEST_CASE("each family has its own rule for windows") {
  using Windows = std::vector<Index>;
  CHECK(windows_of(R"("sliding_window": 9)") == Windows{0, 0});
  CHECK(windows_of(R"("model_type": "mistral")") == Windows{4096, 4096});
  CHECK(windows_of(R"("model_type": "mistral", "sliding_window": null)") == Windows{0, 0});
  CHECK(windows_of(R"("model_type": "ministral")") == Windows{4096, 4096});
  CHECK(windows_of(R"("model_type": "mistral", "layer_types": ["full_attention", "sliding_attention"])") ==
        Windows{0, 4096});
  const std::string qwen = R"("model_type": "qwen2", "sliding_window": 9, "max_window_layers": 1)";
  CHECK(windows_of(qwen) == Windows{0, 0});
  CHECK(windows_of(qwen + R"(, "use_sliding_window": true)") == Windows{0, 9});
  CHECK(windows_of(qwen + R"(, "use_sliding_window": true, "layer_types": ["sliding_attention", "full_attention"])") ==
        Windows{9, 0});
}

TEST_CASE("each family has its own rule for biases and norms on heads") {
  using Parts = std::vector<bool>;
  const auto parts_of = [](const DecoderConfig& config) {
    const BlockOptions& block = config.blocks.at(1);
    return Parts{block.attention.input_bias, block.attention.output_bias, block.mlp.bias,
                 block.attention.head_norm_eps.has_value()};
  };
  const auto asking = [](const std::string& family) {
    return tiny_config(R"("attention_bias": true, "mlp_bias": true, "model_type": ")" + family + '"');
  };
  CHECK(parts_of(LlamaConfig::from(tiny_config(R"("model_type": "llama")"))) == Parts{false, false, false, false});
  CHECK(parts_of(LlamaConfig::from(asking("llama"))) == Parts{true, true, true, false});
  CHECK(parts_of(LlamaConfig::from(asking("mistral"))) == Parts{false, false, false, false});
  CHECK(parts_of(LlamaConfig::from(asking("qwen2"))) == Parts{true, false, false, false});
  CHECK(parts_of(Qwen3Config::from(asking("qwen3"))) == Parts{true, true, false, true});
}

TEST_CASE("what is not implemented or not sane is refused by name") {
  const auto refused = [](const char* fields, std::initializer_list<std::string_view> words) {
    check_error<ConfigError>([&] { LlamaConfig::from(tiny_config(fields)); }, words);
  };
  refused(R"("rope_scaling": {"type": "proportional"})", {"rope_scaling.type", "proportional"});
  refused(R"("rope_scaling": {"type": "yarn"})", {"max_position_embeddings", "missing"});
  refused(R"("max_position_embeddings": 8, "rope_scaling": {"type": "yarn", "beta_fast": -1})", {"beta_fast"});
  refused(R"("max_position_embeddings": 8, "rope_theta": 1, "rope_scaling": {"type": "yarn"})", {"rope_theta"});
  refused(R"("max_position_embeddings": 8, "rope_scaling": {"type": "longrope", "short_factor": [1]})",
          {"long_factor"});
  refused(R"("rope_scaling": {"type": "dynamic", "factor": 2})", {"max_position_embeddings", "missing"});
  refused(R"("rope_parameters": {"partial_rotary_factor": 0.5})", {"rope_parameters.partial_rotary_factor"});
  refused(R"("model_type": "mistral", "layer_types": ["full_attention"])", {"layer_types", "2 entries"});
  refused(R"("model_type": "mistral", "layer_types": ["full_attention", "chunked_attention"])", {"chunked_attention"});
  refused(R"("rope_parameters": {"rope_type": "llama3", "factor": 8})",
          {"original_max_position_embeddings", "missing"});
  refused(R"("rope_parameters": {"rope_theta": 1e6}, "rope_scaling": {"type": "linear", "factor": 2})",
          {"rope_parameters.rope_theta", "rope_scaling", "10000"});
  refused(R"("rope_parameters": {"full_attention": {}}, "rope_scaling": {"type": "linear", "factor": 2})",
          {"rope_scaling", "by layer type"});
  refused(R"("is_causal": false)", {"is_causal"});
  refused(R"("per_layer_config": {"1": {"rms_norm_eps": 0.1}})", {"per_layer_config"});
  refused(R"("hidden_act": "mish")", {"hidden_act", "mish"});
  refused(R"("model_type": "gemma")", {"model_type", "gemma"});
  refused(R"("partial_rotary_factor": 0.5)", {"partial_rotary_factor"});
  refused(R"("num_hidden_layers": 1000000000)", {"num_hidden_layers", "4096"});
  refused(R"("hidden_size": 0)", {"hidden_size"});
  refused(R"("hidden_size": 64.5)", {"hidden_size", "whole"});
  refused(R"("vocab_size": "50")", {"vocab_size", "number"});
  check_error<ConfigError>([] { (void)ConfigFile::parse(R"({"vocab_size": null})").size("vocab_size"); },
                           {"vocab_size", "missing"});
  refused(R"("rms_norm_eps": NaN)", {"rms_norm_eps", "NaN"});
  refused(R"("num_key_value_heads": 3)", {"num_key_value_heads"});
  check_error<ConfigError>([] { ChatGlmConfig::from(ConfigFile::parse(R"({"original_rope": false})")); },
                           {"original_rope"});
}

TEST_CASE("a config with random damage describes a model or is refused") {
  check_random_damage(read_file(golden("qwen3") / "config.json"), 500, [](const std::string& text) {
    CHECK_FALSE(dry_run<Qwen3<Cpu>>(Qwen3<Cpu>::Config::from(ConfigFile::parse(text))).empty());
  });
}

TEST_CASE("harmless oddities of a config change nothing") {
  CHECK(LlamaConfig::from(tiny_config(R"("unused": [NaN, -Infinity], "head_dim": null, "hidden_size": 64.0)")).width ==
        64);
  CHECK(LlamaConfig::from(tiny_config(R"("text_config": {"tie_word_embeddings": true})")).tied);
  CHECK(ConfigFile::parse("\xEF\xBB\xBF{\"a\": \"NaN\"}\r\n").get<std::string>("a") == "NaN");
  CHECK(ConfigFile::parse(R"({"x": {"b": 1}, "y": {"z": 1, "b\"": {"k": 1}, "a": 2}})").names_in("y") ==
        std::vector<std::string>{"z", "b\"", "a"});
}

TEST_CASE("generation defaults come from both files") {
  const TempFolder folder;
  write_file(folder / "config.json", R"({"eos_token_id": 0})");
  CHECK(GenerateOptions::read(folder.path()).sampling.temperature == 0.0F);
  write_file(folder / "generation_config.json",
             R"({"do_sample": true, "temperature": 0.5, "top_p": 0.25, "eos_token_id": [7, 0, 9]})");
  const GenerateOptions options = GenerateOptions::read(folder.path());
  CHECK(options.stop_ids == Ids{7, 0, 9});
  CHECK(options.sampling.temperature == 0.5F);
  CHECK(options.sampling.top_p == 0.25F);
  write_file(folder / "generation_config.json", R"({"top_p": 3})");
  check_error<ConfigError>([&] { GenerateOptions::read(folder.path()); }, {"generation_config.json", "top_p"});
  for (const std::string words : {"3", "[3]", "[[]]", "[[-1]]", "[[1.5]]", R"([["a"]])"}) {
    write_file(folder / "generation_config.json", R"({"bad_words_ids": )" + words + "}");
    check_error<ConfigError>([&] { GenerateOptions::read(folder.path()); },
                             {"generation_config.json", "bad_words_ids"});
  }
}

TEST_CASE("a generation field that is not applied gives a notice, unless it changes nothing") {
  const auto notices = [](const std::string& fields) {
    std::vector<std::string> told;
    GenerateOptions::from(ConfigFile::parse("{" + fields + "}"),
                          ConfigFile::parse(R"({"max_position_embeddings": 64})"),
                          [&](std::string_view line) { told.emplace_back(line); });
    return told;
  };
  for (const std::string field :
       {R"("num_beams": 2)", R"("typical_p": 0.5)", R"("eta_cutoff": 0.001)", R"("token_healing": true)",
        R"("forced_bos_token_id": 0)", R"("sequence_bias": [[[1], 2.0]])", R"("stop_strings": "a")",
        R"("cache_implementation": "quantized")", R"("max_length": 63)"}) {
    const std::vector<std::string> told = notices(field);
    REQUIRE(told.size() == 1);
    CHECK(told[0].find(field.substr(1, field.find("\":") - 1)) != std::string::npos);
  }
  CHECK(notices(R"("num_beams": 1, "typical_p": 1.0, "eta_cutoff": 0, "token_healing": false, "max_length": 20,
      "forced_bos_token_id": null, "stop_strings": [], "cache_implementation": "static", "length_penalty": 2,
      "bad_words_ids": [], "use_cache": false)")
            .empty());
  CHECK(notices(R"("max_length": 64)").empty());
  CHECK(notices(R"("max_length": 63, "max_new_tokens": 5)").empty());
}

}  // namespace lamina::test
