#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include <lamina/backends/reference/backend.hpp>

namespace lamina {
namespace detail::reference {

inline float activate(Activation function, float x) {
  constexpr float root2 = std::numbers::sqrt2_v<float>;
  switch (function) {
    case Activation::identity:
      break;
    case Activation::relu:
      return x < 0.0F ? 0.0F : x;
    case Activation::silu:
      return x / (1.0F + std::exp(-x));
    case Activation::gelu:
      return 0.5F * x * (1.0F + std::erf(x / root2));
    case Activation::gelu_tanh:
      return 0.5F * x * (1.0F + std::tanh(root2 * std::numbers::inv_sqrtpi_v<float> * (x + 0.044715F * x * x * x)));
    case Activation::elu:
      return x > 0.0F ? x : std::expm1(x);
    case Activation::sigmoid:
      return 1.0F / (1.0F + std::exp(-x));
  }
  return x;
}

inline auto activated(Activation function, const Eigen::Map<const Row>& x) {
  return x.unaryExpr([function](float value) { return activate(function, value); });
}

/// Calls `body` with the same row of each view, as Eigen arrays.
void by_rows(auto body, HostView<> y, auto... inputs) {
  for (Index row = 0; row < y.rows(); ++row) body(array(y.row(row)), array(inputs.row(row))...);
}

inline Row standardized(const Row& x, float eps) {
  const Row centred = x - static_cast<float>(x.cast<double>().mean());
  return centred / std::sqrt(static_cast<float>(centred.cast<double>().square().mean()) + eps);
}

inline void scale_and_shift(HostView<> y, HostInput weight, HostInput bias) {
  by_rows([](auto out, auto factor) { out *= factor; }, y, weight.broadcast(y.rows()));
  if (!bias.empty()) by_rows([](auto out, auto shift) { out += shift; }, y, bias.broadcast(y.rows()));
}

}  // namespace detail::reference

inline void run(Reference& /*backend*/, op::Fill op, MutableView<Reference> y) {
  detail::reference::by_rows([&](auto out) { out = op.value; }, y);
}

inline void run(Reference& /*backend*/, op::Copy /*op*/, MutableView<Reference> y, View<Reference> x) {
  detail::reference::by_rows([](auto out, auto in) { out = in; }, y, x);
}

inline void run(Reference& /*backend*/, op::Affine op, MutableView<Reference> y, View<Reference> x) {
  detail::reference::by_rows([&](auto out, auto in) { out = in * op.scale + op.shift; }, y, x);
}

inline void run(Reference& /*backend*/, op::SoftCap op, MutableView<Reference> y, View<Reference> x) {
  const auto capped = [op](float value) { return op.cap * std::tanh(value / op.cap); };
  detail::reference::by_rows([&](auto out, auto in) { out = in.unaryExpr(capped); }, y, x);
}

inline void run(Reference& /*backend*/, op::Add op, MutableView<Reference> y, View<Reference> x) {
  detail::reference::by_rows([&](auto out, auto in) { out += in * op.scale; }, y, x);
}

inline void run(Reference& /*backend*/, op::MultiplyAdd /*op*/, MutableView<Reference> y, View<Reference> a,
                View<Reference> b) {
  detail::reference::by_rows([](auto out, auto left, auto right) { out += left * right; }, y, a, b);
}

inline void run(Reference& /*backend*/, op::Activate op, MutableView<Reference> y, View<Reference> x) {
  using namespace detail::reference;
  by_rows([&](auto out, auto in) { out = activated(op.function, in); }, y, x);
}

inline void run(Reference& /*backend*/, op::Gate op, MutableView<Reference> y, View<Reference> gate,
                View<Reference> x) {
  using namespace detail::reference;
  by_rows([&](auto out, auto opening, auto in) { out = activated(op.function, opening) * in; }, y, gate, x);
}

inline void run(Reference& /*backend*/, op::RmsNorm op, MutableView<Reference> y, View<Reference> x,
                View<Reference> weight) {
  using namespace detail::reference;
  const auto normalize = [&](auto out, auto in) {
    out = array(weight.row(0)) * in / std::sqrt(in.square().mean() + op.eps);
  };
  for (Index first = 0; first < x.cols(); first += weight.cols()) {
    by_rows(normalize, y.slice_cols(first, weight.cols()), x.slice_cols(first, weight.cols()));
  }
}

inline void run(Reference& /*backend*/, op::LayerNorm op, MutableView<Reference> y, View<Reference> x,
                View<Reference> weight, View<Reference> bias) {
  using namespace detail::reference;
  by_rows([&](auto out, auto in) { out = standardized(in, op.eps); }, y, x);
  scale_and_shift(y, weight, bias);
}

inline void run(Reference& /*backend*/, op::InstanceNorm op, MutableView<Reference> y, View<Reference> x,
                View<Reference> weight, View<Reference> bias) {
  using namespace detail::reference;
  using Step = Eigen::InnerStride<>;
  if (x.empty()) return;
  for (Index col = 0; col < x.cols(); ++col) {
    Eigen::Map<Row, 0, Step>(y.data() + col, y.rows(), Step(y.stride())) =
        standardized(Row::NullaryExpr(x.rows(), [&](Index row) { return x.row(row)[col]; }), op.eps);
  }
  scale_and_shift(y, weight, bias);
}

inline void run(Reference& /*backend*/, op::MatMul op, MutableView<Reference> y, View<Reference> x,
                const Reference::Matrix& weights, View<Reference> bias) {
  using detail::reference::array;
  std::vector<float> widened(weights.cols());
  for (Index out = 0; out < weights.rows(); ++out) {
    weights.read_row(out, widened);
    for (Index row = 0; row < x.rows(); ++row) {
      const float sum =
          (array(x.row(row)) * array(std::span(widened))).sum() + (bias.empty() ? 0.0F : bias.row(0)[out]);
      y.row(row)[out] = op.accumulate ? y.row(row)[out] + sum : sum;
    }
  }
}

inline void run(Reference& /*backend*/, op::GatherRows op, MutableView<Reference> y, const Reference::Matrix& table,
                View<Reference, TokenId> ids) {
  using detail::reference::array;
  if (!table.dense()) detail::refuse_quantised_table();
  std::vector<float> entry(table.cols());
  for (Index row = 0; row < y.rows(); ++row) {
    const Index id = ids.row(row)[0] + op.offset;
    detail::check_id(id, table.rows());
    table.read_row(id, entry);
    if (!op.accumulate) array(y.row(row)) = 0.0F;
    array(y.row(row)) += array(std::span(entry));
  }
}

}  // namespace lamina
