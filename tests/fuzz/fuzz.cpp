// libFuzzer's entry point for every reader of files. LAMINA_FUZZ_TARGET names one; see scripts/fuzz.
// An input may be accepted or get a lamina::Error. Anything else is a bug.
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>

#include <lamina/checkpoint/npy.hpp>
#include <lamina/lamina.hpp>
#include <lamina/models/bert.hpp>
#include <lamina/models/chatglm.hpp>
#include <lamina/models/deepseek_v3.hpp>
#include <lamina/models/gemma3.hpp>
#include <lamina/models/glm.hpp>
#include <lamina/models/maya3.hpp>
#include <lamina/models/mixtral.hpp>
#include <lamina/models/moshi.hpp>
#include <lamina/models/phi3.hpp>
#include <lamina/models/qwen3.hpp>
#include <lamina/models/qwen3_moe.hpp>
#include <lamina/models/speechllm.hpp>
#include <lamina/models/wav2vec2.hpp>
#include <lamina/models/whisper.hpp>
#include <lamina/text/tokenizer.hpp>

#include "../support/files.hpp"
#include "audio.hpp"
#include "chat_template.hpp"
#include "hub_replies.hpp"
#include "json_matcher.hpp"
#include "merges.hpp"
#include "pickle.hpp"
#include "pipeline_settings.hpp"
#include "plain_text.hpp"
#include "pytorch.hpp"
#include "quantised.hpp"
#include "saved.hpp"
#include "sentencepiece.hpp"
#include "state.hpp"
#include "tokenizer_settings.hpp"
#include "word_pieces.hpp"

namespace lamina::test {
namespace {

const TempFolder& folder_with(std::string_view name, std::string_view content) {
  static const TempFolder folder;
  write_file(folder / name, content);
  return folder;
}

TensorFile tensors_in(std::string_view input) { return parse_safetensors(std::as_bytes(std::span(input)), "input"); }

void tolerating_errors(auto action) {
  try {
    action();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
}

void safetensors(std::string_view input) {
  for (const auto& [key, tensor] : tensors_in(input).tensors) {
    tolerating_errors([&] { tensor.aligned().floats(); });
  }
}

void shard_index(std::string_view input) {
  static const bool once = (write_safetensors(folder_with("a", "") / "a.safetensors", {{{"a", StoredTensor()}}}), true);
  if (once) open_checkpoint(folder_with("model.safetensors.index.json", input).path());
}

template <class Model>
void bind_config(const ConfigFile& file) {
  tolerating_errors([&] { match_keys<Model>(WeightSource{}, Model::Config::from(file)); });
}

void config(std::string_view input) {
  const ConfigFile file = ConfigFile::parse(input);
  bind_config<Llama<Cpu>>(file);
  bind_config<Qwen3<Cpu>>(file);
  bind_config<ChatGlm<Cpu>>(file);
  bind_config<Glm<Cpu>>(file);
  bind_config<Phi3<Cpu>>(file);
  bind_config<Gemma2<Cpu>>(file);
  bind_config<Gemma3<Cpu>>(file);
  bind_config<Bert<Cpu>>(file);
  bind_config<Whisper<Cpu>>(file);
  bind_config<Mimi<Cpu>>(file);
  if (file.get<Index>("num_hidden_layers", 0) <= 4) {  // Thousands of layers of thousands of experts are only slow.
    bind_config<Mixtral<Cpu>>(file);
    bind_config<Qwen3Moe<Cpu>>(file);
    bind_config<DeepseekV3<Cpu>>(file);
  }
  bind_config<WavLm<Cpu>>(file);
  tolerating_errors([&] { MoshiConfig::from(file); });
  tolerating_errors([&] { LoraConfig::from(file); });
  const std::filesystem::path& folder = folder_with("config.json", input).path();
  tolerating_errors([&] { detail::read_quantisation_config(folder); });
  tolerating_errors([&] { read_config<SpeechLlm<Cpu>::Config>(folder); });
  GenerateOptions::read(folder);
}

void tokenizer(std::string_view input) {
  const text::Tokenizer loaded(folder_with("tokenizer.json", input).path());
  loaded.decode(loaded.encode("Hello,  wörld! 123\n<s>你好", {.add_special_tokens = true}));
}

void npy(std::string_view input) { parse_npy(std::as_bytes(std::span(input)), "input"); }

/// The input is one module's tensors; its length picks the zero-point convention.
void gptq(std::string_view input) {
  const auto choice = static_cast<int>(input.size());
  const GptqConfig format{4, choice % 5 * 8 - 1, choice % 2 == 0, choice % 7 == 0, choice % 3 != 0, choice % 11 - 2};
  const WeightSource source{.tensors = tensors_in(input).tensors, .gptq = format};
  const auto layer = load<GPTQLinear<Cpu>>(source, LinearOptions{32, 32}, {.allow_unused = true, .threads = 1});
  for (const Precision precision : {Precision::exact, Precision::fast}) {
    Context<Cpu> ctx({precision, 1});
    for (const Index rows : {1, 9}) layer(ctx, ctx.upload(std::vector(32 * rows, 1.0F), 32));
  }
}

}  // namespace
}  // namespace lamina::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace lamina::test;
  static const auto target =
      std::map<std::string, void (*)(std::string_view)>{
          {"safetensors", safetensors},
          {"index", shard_index},
          {"config", config},
          {"tokenizer", tokenizer},
          {"npy", npy},
          {"gptq", gptq},
          {"audio_file", fuzz_audio_file},
          {"audio_pipe", fuzz_audio_pipe},
          {"recording", fuzz_recording},
          {"chat_template", fuzz_chat_template},
          {"hub_replies", fuzz_hub_replies},
          {"json_matcher", fuzz_json_matcher},
          {"merges", fuzz_merges},
          {"pickle", fuzz_pickle},
          {"pipeline_settings", fuzz_pipeline_settings},
          {"plain_text", fuzz_plain_text},
          {"pytorch", fuzz_pytorch},
          {"quantised", fuzz_quantised},
          {"saved", fuzz_saved},
          {"sentencepiece", fuzz_sentencepiece},
          {"state", fuzz_state},
          {"tokenizer_settings", fuzz_tokenizer_settings},
          {"word_pieces", fuzz_word_pieces},
      }
          .at(std::getenv("LAMINA_FUZZ_TARGET"));
  tolerating_errors([&] { target({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
