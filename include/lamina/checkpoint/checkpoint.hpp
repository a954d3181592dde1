#pragma once

#include <filesystem>
#include <string>

#include <lamina/checkpoint/weight_source.hpp>
#include <lamina/core/detail/paths.hpp>

namespace lamina {

/// Maps the weights of a Hugging Face folder, and reads its quantisation and LoRA configs if it has them.
WeightSource open_checkpoint(const std::filesystem::path& folder);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/checkpoint.ipp>
#endif
