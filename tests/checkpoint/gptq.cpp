#include <lamina/bench/cost.hpp>
#include <lamina/checkpoint/detail/fp8.hpp>
#include <lamina/checkpoint/detail/gptq.hpp>
#include <lamina/checkpoint/save.hpp>
#include <lamina/core/detail/strings.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

StoredTensor words_tensor(Shape shape, const std::vector<std::uint32_t>& words) {
  return {std::move(shape), std::vector<std::int32_t>(words.begin(), words.end())};
}

/// A bit stream, written one bit at a time.
std::vector<std::uint32_t> packed_fields(const std::vector<int>& fields, int bits) {
  std::vector<std::uint32_t> words(fields.size() * bits / 32);
  for (std::size_t bit = 0; bit < fields.size() * bits; ++bit)
    words[bit / 32] |= (fields[bit / bits] >> bit % bits & 1U) << bit % 32;
  return words;
}

std::optional<GptqConfig> gptq_config_of(const std::string& in_config, const std::string& in_file = "") {
  const TempFolder folder;
  write_file(folder / "config.json", R"({"quantization_config": {)" + in_config + "}}");
  if (!in_file.empty()) write_file(folder / "quantize_config.json", "{" + in_file + "}");
  return detail::read_quantisation_config(folder.path()).gptq;
}

}  // namespace

TEST_CASE("zero points follow the convention of their writer") {
  using Zeros = std::vector<std::uint8_t>;
  const auto decode = [](std::uint32_t word, const GptqConfig& config) {
    return detail::decode_zeros(words_tensor({1, 1}, {word}), 4, config);
  };
  const Zeros expected{8, 3, 0, 5, 8, 8, 15, 1};
  CHECK(decode(0x1F885038, {.zeros_less_one = false}) == expected);
  CHECK(decode(0x0E773F27, {.gptqmodel_version = 2}) == expected);
  CHECK(decode(0x0E774F27, {}) == expected);
  CHECK(decode(0x77777777, {}) == Zeros(8, 8));
  CHECK(decode(0x88888888, {.symmetric = true}) == Zeros(8, 8));
  CHECK(decode(0x88888888, {.symmetric = false}) == Zeros(8, 9));
  Zeros counting;
  for (int at = 0; at < 32; ++at) counting.push_back(at % 8);
  const std::vector<std::uint32_t> plain{0x88FAC688, 0xC688FAC6, 0xFAC688FA};
  CHECK(detail::decode_zeros(words_tensor({1, 3}, plain), 3, {.zeros_less_one = false}) == counting);
  const auto offset = words_tensor({1, 3}, {plain[0] - 0x24924924, plain[1] - 0x92492492, plain[2] - 0x49249249});
  CHECK(detail::decode_zeros(offset, 3, {.gptqmodel_version = 6}) == counting);
}

TEST_CASE("GPTQLinear has the weights of the formula") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const int bits = dice.one_of({2, 3, 4, 8});
    const Index unit = bits == 3 ? 32 : 32 / bits;
    const Index in = unit * dice.between(1, 6);
    const Index out = unit * dice.between(1, 5);
    const auto group_size = dice.one_of<Index>({-1, 8, 24, 32, 128});
    const Index groups = group_size < 0 ? 1 : detail::ceil_div(in, group_size);
    const auto fields = [&](Index count) {
      std::vector<int> values(count);
      for (int& value : values) value = static_cast<int>(dice.between(0, (1 << bits) - 1));
      return values;
    };
    const std::vector<int> codes = fields(out * in);
    const std::vector<int> zeros = fields(groups * out);
    const std::vector<float> scales = dice.values(groups * out);
    const bool shuffled = dice.coin();
    std::vector<std::int32_t> g_idx;
    for (Index col = 0; col < in; ++col) {
      g_idx.push_back(static_cast<std::int32_t>(group_size < 0 ? 0 : col / group_size));
      if (shuffled) std::swap(g_idx.back(), g_idx[dice.between(0, col)]);
    }
    const std::vector<std::uint32_t> by_output = packed_fields(codes, bits);
    const Index rows = in * bits / 32;
    std::vector<std::uint32_t> qweight(by_output.size());
    for (Index at = 0; at < rows * out; ++at) qweight[at % rows * out + at / rows] = by_output[at];
    WeightSource source{.tensors = {{"qweight", words_tensor({rows, out}, qweight)},
                                    {"qzeros", words_tensor({groups, out * bits / 32}, packed_fields(zeros, bits))},
                                    {"scales", StoredTensor({groups, out}, scales)}},
                        .gptq = GptqConfig{.group_size = group_size, .act_order = shuffled, .zeros_less_one = false}};
    if (shuffled) source.tensors["g_idx"] = StoredTensor({in}, g_idx);
    std::vector<float> identity(in * in);
    std::vector<float> expected;
    for (Index col = 0; col < in; ++col) {
      identity[col * in + col] = 1.0F;
      for (Index row = 0, at = g_idx[col] * out; row < out; ++row, ++at) {
        expected.push_back(scales[at] * static_cast<float>(codes[row * in + col] - zeros[at]));
      }
    }
    Context<Cpu> ctx({Precision::exact, 1});
    const auto layer = load<GPTQLinear<Cpu>>(source, LinearOptions{in, out}, {.threads = 1});
    CHECK_MESSAGE(max_difference(layer(ctx, ctx.upload(identity, in)).span(), expected) == 0.0, "seed ", seed);
  }
}

TEST_CASE("a broken GPTQ module is refused, with its key") {
  const std::string module = "model.layers.0.mlp.up_proj.";
  const auto load_after = [&](auto damage) {
    WeightSource source = open_checkpoint(golden("llama-gptq2"));
    damage(source.tensors);
    load<AutoLlama>(source, read_config<LlamaConfig>(golden("llama-gptq2")));
  };
  const auto without = [&](const char* name) { load_after([&](TensorMap& tensors) { tensors.erase(module + name); }); };
  const auto with = [&](const char* name, const StoredTensor& tensor) {
    load_after([&](TensorMap& tensors) { tensors[module + name] = tensor; });
  };
  check_error<BindError>([&] { without("qweight"); }, {"1 missing", module + "qweight"});
  check_error<BindError>([&] { without("g_idx"); }, {"1 missing", module + "g_idx"});
  check_error<BindError>([&] { with("weight", StoredTensor()); }, {module + "weight", "qweight too"});
  check_error<BindError>([&] { with("qweight", words_tensor({20, 192}, std::vector<std::uint32_t>(20 * 192))); },
                         {"[20, 192]", "2, 3, 4 or 8"});
  check_error<FileError>([&] { with("g_idx", StoredTensor({128}, std::vector<std::int32_t>(128, 8))); },
                         {module + "g_idx", "group 8"});
  const auto early = [&](TensorMap& tensors) {
    tensors[module + "zeros"] = tensors.extract(module + "qzeros").mapped();
  };
  check_error<BindError>([&] { load_after(early); }, {"early GPTQ layout"});
  const WeightSource bare{.tensors = open_checkpoint(golden("llama-gptq2")).tensors};
  check_error<BindError>([&] { load<AutoLlama>(bare, read_config<LlamaConfig>(golden("llama-gptq2"))); },
                         {"quantize_config.json"});
}

TEST_CASE("a GPTQ module with random damage runs or is refused") {
  const TempFolder folder;
  write_safetensors(folder / "module", {{{"qweight", words_tensor({1, 8}, std::vector<std::uint32_t>(8, 0x1234ABCD))},
                                         {"qzeros", words_tensor({2, 1}, {0x77777777, 0x76767676})},
                                         {"scales", StoredTensor({2, 8}, std::vector(16, 0.5F))},
                                         {"g_idx", words_tensor({8}, {0, 1, 0, 1, 1, 1, 0, 0})}}});
  Context<Cpu> ctx({.threads = 1});
  check_random_damage(read_file(folder / "module"), 500, [&](const std::string& file) {
    const WeightSource source{.tensors = parse_safetensors(std::as_bytes(std::span(file))).tensors,
                              .gptq = GptqConfig{.group_size = 4}};
    const auto layer = load<GPTQLinear<Cpu>>(source, LinearOptions{8, 8}, {.threads = 1});
    CHECK(layer(ctx, ctx.upload(std::vector(8, 1.0F), 8)).cols() == 8);
  });
}

TEST_CASE("GPTQ configs are merged, and other schemes refused") {
  CHECK_FALSE(gptq_config_of(""));
  const GptqConfig merged = *gptq_config_of(
      R"("method": "GPTQ", "wbits": 3, "desc_act": true)",
      R"("q_group_size": 64, "format": "gptq_v2", "meta": {"quantizer": "gptqmodel:7.1.0", "static_groups": true})");
  CHECK(merged.group_size == 64);
  CHECK(merged.gptqmodel_version == 7);
  CHECK_FALSE(merged.zeros_less_one);
  CHECK_FALSE(merged.act_order);
  CHECK(merged.symmetric);
  CHECK(gptq_config_of(R"("desc_act": true)", R"("desc_act": false)")->act_order);
  check_error<ConfigError>([] { gptq_config_of(R"("checkpoint_format": "gptq", "format": "gptq_v2")"); },
                           {"conflicts"});
  check_error<ConfigError>([] { gptq_config_of(R"("bits": 4)", R"("w_bit": 8)"); },
                           {"conflicts", "quantize_config.json"});
  for (const auto& refusal : std::vector<std::pair<std::string, std::string>>{{"quant_method", R"("hqq")"},
                                                                              {"checkpoint_format", R"("marlin")"},
                                                                              {"is_marlin_format", "true"},
                                                                              {"bits", "5"},
                                                                              {"pack_dtype", R"("int16")"}}) {
    check_error<ConfigError>([&] { gptq_config_of('"' + refusal.first + "\": " + refusal.second); },
                             {refusal.first, refusal.second});
  }
}

TEST_CASE("two methods in one folder are refused") {
  check_error<ConfigError>([] { gptq_config_of(R"("quant_method": "gptq")", R"("quant_method": "awq")"); },
                           {"conflicts", "quantize_config.json"});
}

TEST_CASE("FP8 codes have their standard values") {
  const auto e4m3 = detail::fp8_values(DType::f8_e4m3);
  CHECK(e4m3[0x01] == 0x1p-9F);
  CHECK(e4m3[0x38] == 1.0F);
  CHECK(e4m3[0xFE] == -448.0F);
  CHECK(std::isnan(e4m3[0x7F]));
  const auto e5m2 = detail::fp8_values(DType::f8_e5m2);
  CHECK(e5m2[0x01] == 0x1p-16F);
  CHECK(e5m2[0x7B] == 57344.0F);
  CHECK(std::isinf(e5m2[0xFC]));
}

TEST_CASE("FP8 costs what it is widened to, and scales what they are stored in") {
  const BindReport::Binding codes{"up.weight", {DType::f8_e4m3, {2, 32}}};
  CHECK(bench::cost_of(codes, WeightFormat::stored).bytes == 256.0);
  CHECK(bench::cost_of(codes, WeightFormat::int8).bytes == 68.0);
  CHECK(bench::cost_of({"up.weight_scale", {DType::f16, {2, 4}}}, WeightFormat::int4).bytes == 16.0);
}

TEST_CASE("an export keeps quantised tensors, and the scales of activations") {
  WeightSource source = open_checkpoint(golden("llama-compressed"));
  source.tensors["model.layers.0.self_attn.k_scale"] = StoredTensor({1}, std::vector{0.5F});
  const TensorMap exported = export_weights<AutoLlama>(source, read_config<LlamaConfig>(golden("llama-compressed")));
  REQUIRE(exported.size() == source.tensors.size());
  for (const auto& [key, tensor] : source.tensors) {
    CHECK(exported.at(key).info() == tensor.info());
    CHECK(std::ranges::equal(exported.at(key).bytes(), tensor.bytes()));
  }
}

TEST_CASE("quantised bases are found in PEFT's wrapped layout") {
  const auto folder = golden("llama-compressed");
  const WeightSource wrapped = open_checkpoint(folder).renamed(
      [](const std::string& key) { return std::optional(detail::replace_all(key, "_proj.", "_proj.base_layer.")); });
  CHECK(all_logits(load<AutoLlama>(wrapped, read_config<LlamaConfig>(folder)), random_ids(9)) ==
        all_logits(load<AutoLlama>(folder), random_ids(9)));
}

}  // namespace lamina::test
