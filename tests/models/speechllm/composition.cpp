#include <lamina/backends/cpu.hpp>
#include <lamina/models/qwen3.hpp>
#include <lamina/models/speechllm.hpp>
#include <lamina/models/wav2vec2.hpp>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

/// A user's own encoder: one projection of each run of `hop` samples.
template <Backend B>
class FrameProjector {
 public:
  struct Config {
    Index width;
    Index hop;

    static Config from(const ConfigFile& file) { return {file.size("width"), file.size("hop")}; }
    Index frames(Index samples) const { return samples / hop; }
  };

  FrameProjector(Scope<B> at, const Config& config) : hop_(config.hop), linear_(at / "linear", {hop_, config.width}) {}

  Tensor<B> operator()(Context<B>& ctx, std::span<const float> samples) const {
    return linear_(ctx, ctx.upload(samples.first(samples.size() / hop_ * hop_), hop_));
  }

 private:
  Index hop_;
  Linear<B> linear_;
};

static_assert(SpeechEncoder<Wav2Vec2<Cpu>, Cpu>);

TEST_CASE("another encoder goes in front of another decoder") {
  using Model = SpeechLlm<Cpu, FrameProjector<Cpu>, Qwen3<Cpu>>;
  const auto config = Model::Config::from(ConfigFile::parse(R"({
    "audio_config": {"width": 24, "hop": 100},
    "text_config": {"model_type": "qwen3", "vocab_size": 50, "hidden_size": 32, "intermediate_size": 48,
                    "num_hidden_layers": 2, "num_attention_heads": 2, "eos_token_id": []}})"));
  const Model model = load<Model>(random_weights(), config);
  Context<Cpu> ctx({Precision::exact, 1});
  const std::vector<float> samples = random_values(4050);
  const SpeechPrompt prompt{{5, 6, 7}, {8, 1}};
  State<Cpu> state = model.make_state(ctx, {.capacity = 30});
  const Generation answer = model.answer(ctx, samples, prompt, state, {.max_tokens = 6});
  CHECK(state.position() == 3 + 12 + 2 + 5);

  // The same from the three parts, each loaded by itself from its prefix.
  const auto encoder = load<FrameProjector<Cpu>>(random_weights(), config.encoder, {.prefix = "audio_encoder.encoder"});
  const auto connector = load<Connector<Cpu>>(random_weights(), ConnectorOptions{24, 32}, {.prefix = "connector"});
  const auto decoder = load<Qwen3<Cpu>>(random_weights(), config.decoder, {.prefix = "llm_model"});
  state.reset();
  decoder(ctx, prompt.before, state);
  decoder(ctx, View<Cpu>(connector(ctx, encoder(ctx, samples))), state);
  State<Cpu> fork = state;
  CHECK(generate(ctx, decoder, fork, prompt.after, {.max_tokens = 6}).tokens == answer.tokens);
  const Tensor<Cpu> logits = decoder(ctx, prompt.after, state);
  state.reset();
  CHECK(max_difference(model(ctx, samples, prompt, state).span(), logits.span()) < 1e-5);

  check_error<InputError>([&] { model(ctx, random_values(1699), prompt, state); }, {"too short", "1700 samples"});
  check_error<InputError>([&] { model(ctx, samples, prompt, state); }, {"too long", "3299 samples"});
  CHECK(state.position() == 17);
}

TEST_CASE("the published config's names give the published sizes") {
  const auto config = SpeechLlm<Cpu>::Config::from(ConfigFile::read(fixture("published/speechllm.config.json")));
  CHECK(!config.encoder.block.post_norm);
  CHECK(config.encoder.features.hop() == 320);
  CHECK(config.encoder.bias.max_distance == 800);
  CHECK(config.decoder.blocks[0].attention.head_dim == 64);
  CHECK(config.decoder.norm_eps == 1e-5F);
  CHECK(config.lora.alpha == 16.0);
  CHECK(!config.preprocessor.normalize);
  CHECK(config.stop_ids == std::vector<TokenId>{2});
  CHECK(config.samples_for(1) == 5520);
  CHECK(config.positions(160000) == 242);
}

TEST_CASE("an adapter attaches to the decoder's stream") {
  const auto model = load<SpeechLlm<Cpu>>(fixture("cases/speechllm"));
  Context<Cpu> ctx({Precision::exact, 1});
  const auto logits = [&](float scale) {
    State<Cpu> state = model.make_state(ctx);
    state.attach(load_adapter(model, fixture("cases/llama-peft/adapter")), scale);
    return ctx.download(model(ctx, random_values(6000), {{5}, {1}}, state));
  };
  CHECK(max_difference(logits(0.0F), logits(1.0F)) > 0.1);
}

TEST_CASE("answers are parsed leniently") {
  using Fields = std::vector<SpeechField>;
  const std::pair<std::string, Fields> answers[] = {
      {R"({  "SpeechActivity": "True",   "Transcript": "yes i got it", })",
       {{"SpeechActivity", "True"}, {"Transcript", "yes i got it"}}},
      {"{\n  \"Age\" : \"Young\"\n  \"Gender\": \"Male\"\n}\nmore", {{"Age", "Young"}, {"Gender", "Male"}}},
      {R"({"Transcript": "he said "no", and "so": left", "Age": ""})",
       {{"Transcript", R"(he said "no", and "so": left)"}, {"Age", ""}}},
      {R"({"Transcript": "a \"b\", {c} \\ it's"})", {{"Transcript", R"(a "b", {c} \ it's)"}}},
      {"{'SpeechActivity': True, 'Transcript': 'it's me'}", {{"SpeechActivity", "True"}, {"Transcript", "it's me"}}},
      {R"({"Age": "old", "Age": "young", "Transcript": "cut he)", {{"Age", "old"}, {"Transcript", "cut he"}}},
      {R"({"Age": "old", "Trans)", {{"Age", "old"}}},
      {R"("Age":)", {{"Age", ""}}},
      {"no \"fields\" here: at all", {}},
      {"", {}}};
  for (const auto& [answer, fields] : answers) CHECK_MESSAGE(parse_speech_fields(answer) == fields, answer);
}

}  // namespace
}  // namespace lamina::test
