#pragma once

#include <cmath>
#include <vector>

#include "elementwise_cases.hpp"

namespace lamina::test {

TEST_CASE("pooling has known values") {
  Context<Tested> ctx;
  const Tensor<Tested> x = ctx.upload(std::vector<float>{1, 1e6F, 5, 1e6F}, 2);
  const Tensor<Tested> y = ctx.tensor(3, 2);
  ctx(op::ColumnMax{}, y.slice_rows(2, 1), x);
  ctx(op::ColumnMoments{0.25F}, y.slice_rows(0, 1), y.slice_rows(1, 1), x, View<Tested>());
  CHECK(ctx.download(y) == std::vector<float>{3, 1e6F, 2, 0.5F, 5, 1e6F});

  const Tensor<Tested> scores = ctx.upload(std::vector{200.0F, 0.0F, 200 + std::log(3.0F), 0.0F}, 2);
  ctx(op::ColumnMoments{}, y.slice_rows(0, 1), y.slice_rows(1, 1), x, scores);
  CHECK(max_difference(ctx.download(y.slice_rows(0, 2)), std::vector{4.0F, 1e6F, std::sqrt(3.0F), 0.0F}) < 2e-5);

  ctx(op::ColumnMax{}, y.slice_rows(0, 1), ctx.upload(std::vector<float>{NAN, 1, 2, NAN}, 2));
  for (const float value : ctx.download(y.slice_rows(0, 1))) CHECK(std::isnan(value));
  check_error<InputError>([&] { ctx(op::ColumnMax{}, y.slice_rows(0, 1), x.slice_rows(0, 0)); }, {"no rows"});
}

TEST_CASE("pooling at awkward shapes") {
  check_at_awkward_shapes(1e-6, []<class B>(Rig<B>& rig, Index rows, Index cols) {
    const View<B> x = rig.random(rows + 1, cols);
    const View<B> scores = rig.random(rows + 1, cols, 4.0F);
    const MutableView<B> y = rig.random(4, cols);
    rig.ctx(op::ColumnMax{}, y.slice_rows(0, 1), x);
    rig.ctx(op::ColumnMoments{}, y.slice_rows(1, 1), MutableView<B>(), x, View<B>());
    rig.ctx(op::ColumnMoments{1e-2F}, y.slice_rows(2, 1), y.slice_rows(3, 1), x, scores);
  });
}

}  // namespace lamina::test
