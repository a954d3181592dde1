#pragma once

#include <cmath>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/sampler.hpp>

namespace lamina {

LAMINA_BODY void SamplingOptions::check() const {
  const auto demand = [](bool holds, const char* option, auto value, const char* range) {
    if (!holds) throw InputError(option, " is ", value, "; expected ", range);
  };
  demand(temperature >= 0.0F && std::isfinite(temperature), "temperature", temperature, "0 or more");
  demand(top_k >= 0, "top_k", top_k, "0 or more");
  demand(top_p >= 0.0F && top_p <= 1.0F, "top_p", top_p, "0 to 1");
  demand(min_p >= 0.0F && min_p <= 1.0F, "min_p", min_p, "0 to 1");
  demand(repetition_penalty > 0.0F && std::isfinite(repetition_penalty), "repetition_penalty", repetition_penalty,
         "more than 0");
}

}  // namespace lamina
