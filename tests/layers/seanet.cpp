#include <lamina/layers/seanet.hpp>

#include "support/layers.hpp"

namespace lamina::test {
namespace {

TEST_CASE("a SEANet with dilated blocks streams row by row") {
  Context<Cpu> ctx(kExact);
  for (const bool decoder : {false, true}) {
    const SeanetOptions o{.decoder = decoder, .channels = 2, .width = 2, .filters = 4, .ratios = {3, 2}, .blocks = 3};
    const auto seanet = load<Seanet<Cpu>>(random_weights(), o);
    const Tensor<Cpu> x = ctx.upload(random_values(2 * 100), 2);
    SeanetState<Cpu> state = seanet.make_state();
    CHECK(seanet.output_rows(state, 100) == (decoder ? 600 : 16));
    std::vector<float> got;
    for (Index row = 0; row < x.rows(); ++row) extend(got, ctx.download(seanet(ctx, x.slice_rows(row, 1), state)));
    CHECK(max_difference(got, ctx.download(seanet(ctx, x))) < 1e-4);
  }
}

}  // namespace
}  // namespace lamina::test
