#include <sched.h>

#include <lamina/interop/eigen.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {

TEST_CASE("every F16 value survives a round trip, and ties round to even") {
  int changed = 0;
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    const float value = detail::to_float(detail::Half{static_cast<std::uint16_t>(bits)});
    const bool nan = (bits & 0x7FFF) > 0x7C00;
    changed += std::isnan(value) != nan || (!nan && detail::to_half(value).bits != bits);
  }
  CHECK(changed == 0);
  CHECK(detail::to_float(detail::Half{1}) == 0x1p-24F);
  CHECK(detail::to_float(detail::to_half(2049.0F)) == 2048.0F);
  CHECK(detail::to_float(detail::to_half(2051.0F)) == 2052.0F);
  CHECK(std::isinf(detail::to_float(detail::to_half(65520.0F))));
  CHECK(detail::to_float(detail::to_bfloat(257.0F)) == 256.0F);
  CHECK(detail::to_float(detail::to_bfloat(259.0F)) == 260.0F);
}

TEST_CASE("a tensor outlives its context, and shares its values with spans and Eigen") {
  Tensor<Cpu> kept = Context<Cpu>().upload(std::vector<float>{1, 2, 3, 4, 5, 6}, 3);
  as_eigen(kept.slice_cols(1, 2)) *= 10.0F;
  CHECK(kept.span()[4] == 50.0F);
  CHECK(kept.span()[3] == 4.0F);
  Eigen::Matrix<float, 2, 3, Eigen::RowMajor> matrix = as_eigen(kept);
  CHECK(as_view(matrix).row(1)[2] == 60.0F);
  const Eigen::VectorXf signal = Eigen::VectorXf::LinSpaced(5, 0, 4);
  CHECK(as_view(signal).data() == signal.data());
  CHECK(as_view(signal).rows() == 5);
  check_error<InputError>([&] { kept.slice_rows(1, 2); }, {"2 rows", "out of 2"});
  check_error<InputError>([&] { kept.slice_cols(1, 2).reshaped(1); }, {"strided"});
}

TEST_CASE("impossible sizes are errors") {
  check_error<InputError>([] { Tensor<Cpu>(-1, 2); }, {"[-1, 2]"});
  check_error<InputError>([] { Tensor<Cpu>(Index{1} << 40, Index{1} << 40); }, {"shape"});
  check_error<InputError>([] { ThreadPool(-2); }, {"threads", "-2"});
}

TEST_CASE("the default thread count follows the affinity mask") {
  cpu_set_t before;
  REQUIRE(::sched_getaffinity(0, sizeof(before), &before) == 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(::sched_getcpu(), &one);
  REQUIRE(::sched_setaffinity(0, sizeof(one), &one) == 0);
  CHECK(ThreadPool().size() == 1);
  ::sched_setaffinity(0, sizeof(before), &before);
}

}  // namespace lamina::test
