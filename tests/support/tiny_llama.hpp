#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/lamina.hpp>
#include <lamina/models/chatglm.hpp>
#include <lamina/models/qwen3.hpp>

#include "support/damage.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {

using AutoLlama = Llama<Cpu, AutoLinear<Cpu>>;
using Ids = std::vector<TokenId>;

inline std::filesystem::path golden(const std::string& name) { return fixture("cases/" + name); }

/// A small Llama config, with `fields` (JSON members) over it.
inline ConfigFile tiny_config(const std::string& fields = "") {
  return ConfigFile::parse("{" + fields + "}").over(ConfigFile::parse(R"({"vocab_size": 50, "hidden_size": 64,
      "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2})"));
}

inline Llama<Cpu> tiny_llama(const std::string& fields = "") {
  return load<Llama<Cpu>>(random_weights(), LlamaConfig::from(tiny_config(fields)));
}

inline Ids random_ids(Index count, std::uint64_t seed = 0) {
  Dice dice(seed);
  Ids ids(count);
  for (TokenId& id : ids) id = static_cast<TokenId>(dice.between(0, 49));
  return ids;
}

/// The logits of every position, in exact precision.
std::vector<float> all_logits(const auto& model, const Ids& ids, const StateOptions& options = {.capacity = 256}) {
  Context<Cpu> ctx({Precision::exact, 1});
  auto state = model.make_state(ctx, options);
  return ctx.download(model(ctx, ids, state, Outputs::all));
}

}  // namespace lamina::test
