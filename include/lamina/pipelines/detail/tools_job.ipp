#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include <lamina/checkpoint/checkpoint.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/tools_job.hpp>

namespace lamina::detail {

LAMINA_BODY Shape ForwardRequest::shape(const std::string& name, std::size_t rank) const {
  if (!has(name)) throw InputError(inputs_path, ": there is no tensor \"", name, "\"");
  Shape sizes = inputs.at(name).shape();
  while (sizes.size() > rank && sizes.front() == 1) sizes.erase(sizes.begin());
  if (sizes.size() != rank)
    throw InputError(inputs_path, ": ", name, " is ", describe(sizes), "; expected ", rank, " dimensions");
  return sizes;
}

LAMINA_BODY std::vector<float> ForwardRequest::floats(const std::string& name, std::size_t rank) const {
  shape(name, rank);
  const StoredTensor& tensor = inputs.at(name);
  if (!is_weight_type(tensor.dtype()))
    throw InputError(inputs_path, ": ", name, " is ", name_of(tensor.dtype()), "; expected F32");
  std::vector<float> values = tensor.floats();
  for (const float value : values) {
    if (!std::isfinite(value)) throw InputError(inputs_path, ": ", name, " holds a NaN or an infinity");
  }
  return values;
}

LAMINA_BODY std::vector<TokenId> ForwardRequest::ids(const std::string& name, std::size_t rank) const {
  shape(name, rank);
  const StoredTensor& tensor = inputs.at(name);
  if (tensor.dtype() != DType::i64 && tensor.dtype() != DType::i32) {
    throw InputError(inputs_path, ": ", name, " is ", name_of(tensor.dtype()), "; expected I64 or I32");
  }
  std::vector<TokenId> values;
  for (const std::int64_t id : tensor.integers()) {
    if (id < 0 || id > std::numeric_limits<TokenId>::max())
      throw InputError(inputs_path, ": id ", id, " in ", name, " is out of range");
    values.push_back(static_cast<TokenId>(id));
  }
  return values;
}

LAMINA_BODY StoredTensor ids_tensor(Shape shape, const std::vector<TokenId>& ids) {
  return {std::move(shape), std::vector<std::int64_t>(ids.begin(), ids.end())};
}

LAMINA_BODY WeightSource BenchRequest::weights(DType dtype, const std::optional<GptqConfig>& gptq) const {
  return preset.empty() ? open_checkpoint(folder) : random_weights({seed, dtype, gptq});
}

}  // namespace lamina::detail
