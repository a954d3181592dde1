// A family that the library does not ship.   gpt2 MODEL PROMPT   continues the prompt greedily.
#include <cstdio>
#include <vector>

#include <lamina/hub/resolve.hpp>
#include <lamina/lamina.hpp>
#include <lamina/layers/learned_positions.hpp>
#include <lamina/text/tokenizer.hpp>

using namespace lamina;

/// GPT-2 stores its matrices as [in, out].
class TransposedLinear : public Linear<Cpu> {
 public:
  TransposedLinear(const Scope<Cpu>& at, const LinearOptions& o) : Linear(at, o, transposed(at, o)) {}

 private:
  static Cpu::Matrix transposed(const Scope<Cpu>& at, const LinearOptions& o) {
    const WeightRef weight = at.require("weight", {o.in, o.out});
    return at.build_matrix("weight", [&] {
      const std::vector<float> stored = weight.read().floats();
      std::vector<float> turned(stored.size());
      for (Index i = 0; i < std::ssize(stored); ++i) turned[i % o.out * o.in + i / o.out] = stored[i];
      return StoredTensor({o.out, o.in}, turned);
    });
  }
};

struct Gpt2Config {
  Index vocab_size;
  Index width;
  Index positions;
  std::vector<BlockOptions> blocks;

  static Gpt2Config from(const ConfigFile& file) {
    file.choice("activation_function", {"gelu_new"});
    const Index width = file.size("n_embd");
    const BlockOptions block{
        .attention = {.width = width,
                      .heads = file.size("n_head"),
                      .input_bias = true,
                      .output_bias = true,
                      .keys = {.query = "c_attn", .key = "", .output = "c_proj"}},
        .mlp = {width, file.size("n_inner", 4 * width), Activation::gelu_tanh, true, {.up = "c_fc", .down = "c_proj"}},
        .norm_eps = static_cast<float>(file.positive("layer_norm_epsilon")),
        .keys = {.attention_norm = "ln_1", .attention = "attn", .mlp_norm = "ln_2"}};
    const Index layers = file.size("n_layer", {}, ConfigFile::kMaxLayers);
    return {file.size("vocab_size"), width, file.size("n_positions"), std::vector(layers, block)};
  }
};

class Gpt2 {
 public:
  using Config = Gpt2Config;
  using Block = ResidualBlock<Cpu, Attention<Cpu, TransposedLinear, NoPositions<Cpu>>, Mlp<Cpu, TransposedLinear>,
                              LayerNorm<Cpu>>;

  Gpt2(const Scope<Cpu>& at, const Config& c)
      : tokens_(at / "wte", {c.vocab_size, c.width}),
        positions_(at / "wpe", {c.positions, c.width}),
        blocks_(at / "h", c.blocks),
        norm_(at / "ln_f", {c.width, c.blocks[0].norm_eps}),
        head_(at / "wte", {c.width, c.vocab_size}) {
    for (Index layer = 0; layer < std::ssize(c.blocks); ++layer) (at / "h" / layer).ignore("attn.bias");  // A mask.
  }

  Index vocab_size() const { return tokens_.table().rows(); }
  State<Cpu> make_state(const Context<Cpu>& ctx) const { return blocks_.make_state(ctx, {positions_.entries()}); }

  /// One step: this is all that generate() needs.
  Tensor<Cpu> operator()(Context<Cpu>& ctx, View<Cpu, TokenId> ids, const Batch<Cpu>& batch, Outputs outputs) const {
    Tensor<Cpu> x = tokens_(ctx, ids);
    positions_(ctx, x, batch.table());
    blocks_(ctx, x, batch);
    return head_(ctx, norm_(ctx, select_rows(ctx, std::move(x), batch, outputs)));
  }

 private:
  Embedding<Cpu> tokens_;
  LearnedPositions<Cpu> positions_;
  Stack<Cpu, Block> blocks_;
  LayerNorm<Cpu> norm_;
  Linear<Cpu> head_;
};

int main(int argc, char** argv) try {
  if (argc != 3) return std::fputs("usage: gpt2 MODEL PROMPT\n", stderr), 2;
  const auto folder = hub::resolve(argv[1]);
  const text::Tokenizer tokenizer(folder);
  const auto model = load<Gpt2>(folder);
  Context<Cpu> ctx({.precision = Precision::exact});
  auto state = model.make_state(ctx);
  const Generation answer = generate(ctx, model, state, tokenizer.encode(argv[2]), {.max_tokens = 24});
  std::puts(tokenizer.decode(answer.tokens).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpt2: %s\n", error.what());
  return 1;
}
