#include <doctest/doctest.h>

#include <lamina/layers/bucket_bias.hpp>

namespace lamina::test {
namespace {

TEST_CASE("distances fall into the published buckets") {
  const BucketBiasOptions options{.heads = 1};
  for (const auto& [distance, bucket] : {std::pair{0, 0},
                                         {-1, 1},
                                         {1, 161},
                                         {-79, 79},
                                         {80, 240},
                                         {-100, 87},
                                         {200, 271},
                                         {-400, 135},
                                         {777, 318},
                                         {778, 319},
                                         {-5000, 159}}) {
    CHECK(options.bucket(distance) == bucket);
  }
}

}  // namespace
}  // namespace lamina::test
