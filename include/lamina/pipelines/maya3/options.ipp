#pragma once

#include <cmath>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/maya3/options.hpp>

namespace lamina::maya3 {

LAMINA_BODY void SpeechOptions::check() const {
  SamplingOptions{temperature, top_k, top_p}.check();
  SamplingOptions{depth_temperature, depth_top_k}.check();
  if (repetition_penalty < 0.0F || !std::isfinite(repetition_penalty))
    throw InputError("repetition_penalty is ", repetition_penalty, "; expected 0 or more");
}

}  // namespace lamina::maya3
