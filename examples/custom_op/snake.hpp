#pragma once

// A new layer with an operation of its own, added without touching the library.
#include <cmath>
#include <string>

#include <lamina/backends/cpu.hpp>
#include <lamina/layers/projection.hpp>

namespace example {

using lamina::Index;

/// y = x + sin(alpha x)^2 / alpha, with an alpha for each channel.
struct SnakeOp {
  template <class B>
  using Signature = void(lamina::MutableView<B> y, lamina::View<B> x, lamina::View<B> alpha);

  /// Runs before the kernel of every backend.
  void check(const auto& y, const auto& x, const auto& alpha) const {
    if (y.rows() != x.rows() || y.cols() != x.cols() || alpha.cols() != x.cols()) {
      throw lamina::InputError("Snake has ", alpha.cols(), " channels, and its input ", x.cols());
    }
  }
};

/// The context finds this by its arguments. Another backend needs another overload.
inline void run(lamina::Cpu& cpu, SnakeOp /*op*/, lamina::HostView<> y, lamina::HostView<const float> x,
                lamina::HostView<const float> alpha) {
  cpu.threads().run(x.rows(), [&](Index row, int /*thread*/) {
    for (Index col = 0; col < x.cols(); ++col) {
      const float wave = std::sin(alpha.row(0)[col] * x.row(row)[col]);
      y.row(row)[col] = x.row(row)[col] + wave * wave / alpha.row(0)[col];
    }
  });
}

/// Keys: `alpha` [width].
template <lamina::Backend B>
  requires lamina::Supports<B, SnakeOp>
class Snake {
 public:
  Snake(lamina::Scope<B> at, Index width) : name_(at.name()), alpha_(at.vector("alpha", width, {.mean = 1.0F})) {}

  lamina::Tensor<B> operator()(lamina::Context<B>& ctx, lamina::View<B> x) const {
    return ctx.observe(name_, [&] {
      lamina::Tensor<B> y = ctx.tensor(x.rows(), x.cols());
      ctx(SnakeOp{}, y, x, alpha_);
      return y;
    });
  }

 private:
  std::string name_;
  lamina::Parameter<B> alpha_;
};

}  // namespace example
