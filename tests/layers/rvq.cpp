#include <lamina/layers/rvq.hpp>

#include "support/layers.hpp"

namespace lamina::test {
namespace {

TEST_CASE("a quantiser takes the nearest entry to each residual, and the first on a tie") {
  WeightSource source;
  const auto add = [&](const std::string& at, const std::vector<float>& sums, const std::vector<float>& usage) {
    source.tensors[at + ".codebook.embed_sum"] = StoredTensor({3, 2}, sums);
    source.tensors[at + ".codebook.cluster_usage"] = StoredTensor({3}, usage);
  };
  add("layers.0", {200, 0, 8, 0, 0, 4}, {2, 2, 1});    // (100, 0), (4, 0), (0, 4)
  add("layers.1", {1e-5F, 0, 0, 1, 0, 1}, {0, 1, 1});  // (1, 0), (0, 1), (0, 1)
  const auto rvq = load<Rvq<Cpu>>(source, RvqOptions{2, 2, 3, 2});
  Context<Cpu> ctx(kExact);
  const auto codes = ctx.tensor<TokenId>(2, 2);
  rvq.encode(ctx, codes, ctx.upload(std::vector<float>{5, 0, 0, 6}, 2));
  CHECK(ctx.download(codes) == std::vector<TokenId>{1, 0, 2, 1});
  CHECK(ctx.download(rvq.decode(ctx, codes)) == std::vector<float>{5, 0, 0, 5});
  CHECK(ctx.download(rvq.decode(ctx, codes.slice_cols(0, 1))) == std::vector<float>{4, 0, 0, 4});
  check_error<InputError>([&] { rvq.decode(ctx, codes.reshaped(4)); }, {"4 codebooks", "1 to 2"});
}

}  // namespace
}  // namespace lamina::test
