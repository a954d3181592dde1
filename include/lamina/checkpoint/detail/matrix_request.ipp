#pragma once

#include <utility>

#include <lamina/checkpoint/detail/export.hpp>
#include <lamina/checkpoint/detail/matrix_request.hpp>
#include <lamina/checkpoint/detail/quantise.hpp>
#include <lamina/checkpoint/detail/saved_keys.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

LAMINA_BODY MatrixRequest MatrixRequest::plan(Binder& binder, const std::string& key, const Shape& shape,
                                              bool sensitive, bool edited, bool column_scales) {
  MatrixRequest request{key, binder.format_of(key, sensitive), column_scales || binder.exporting(),
                        binder.ordinal_of(key, !shape.empty(), sensitive)};
  const std::string stem = saved_key::matrix(key, request.ordinal);
  // An output layer is saved beside the dense embedding that it is tied to, and an adapter may change either.
  const bool outdated = edited || binder.changed_by_adapter.contains(binder.resolve(key));
  std::optional<SavedMatrix> saved = SavedMatrix::bind(binder, stem, outdated ? Shape() : shape);
  if (!saved) {
    if (binder.is_replaced(key)) binder.reject(key, concat("it is stored quantised, and there is no ", stem, "*"));
    return request;
  }
  if (request.format != WeightFormat::stored && request.format != saved->format) binder.kept_as_saved = key;
  request.format = saved->format;
  if (outdated) return request;
  if (saved->column_scales && !request.column_scales)
    binder.reject(key, "it is stored with column scales, and this backend's matrices do not declare kColumnScales");
  request.saved = std::move(saved);
  return request;
}

inline HeldWeights convert(const StoredTensor& dense, const MatrixRequest& request, ThreadPool& threads) {
  if (dense.shape().size() != 2 || dense.size() == 0)
    throw InputError(request.key, ": a matrix cannot have the shape ", describe(dense.shape()));
  if (request.format == WeightFormat::stored) return {dense};
  if (request.format == WeightFormat::bf16) return {narrow_to_bf16(dense, threads)};
  if (request.format == WeightFormat::int8) return {dense, quantise(dense, 8, request.key)};
  return {dense, quantise(dense, 4, request.key,
                          request.column_scales ? balance_columns(dense, threads) : std::vector<float>())};
}

LAMINA_BODY std::optional<HeldWeights> MatrixRequest::obtain(Binder& binder, FunctionRef<StoredTensor()> make) const {
  if (!binder.exporting()) return saved ? saved->read(binder) : convert(make(), *this, binder.threads());
  if (saved) return saved->read(binder), std::nullopt;
  Export& exported = binder.exported();
  StoredTensor dense;
  TensorMap ingredients = exported.apart([&] { dense = make(); });
  const HeldWeights weights = convert(dense, *this, binder.threads());
  if (!weights.grouped && weights.dense.dtype() == dense.dtype()) {
    exported.keep(std::move(ingredients));
  } else {
    exported.replace(ingredients, SavedMatrix::parts_of(weights, saved_key::matrix(exported.name_of(key), ordinal),
                                                        binder.threads()));
  }
  return std::nullopt;
}

}  // namespace lamina::detail
