#pragma once

#include <utility>

#include <lamina/checkpoint/detail/quantised.hpp>
#include <lamina/layers/linear.hpp>

namespace lamina {

/// A linear whose weights are stored quantised, in whichever format its keys and the checkpoint's config show:
/// - GPTQ, AWQ and AutoRound: `qweight`, `qzeros`, `scales`, and `g_idx` and `bias` if stored;
/// - compressed-tensors' integers: `weight_packed` or an I8 `weight`, `weight_scale`, and `weight_zero_point`,
///   `weight_g_idx` and `weight_shape` if stored;
/// - FP8, which is widened as it loads: `weight`, and `weight_scale_inv` or `weight_scale`.
///
/// Such checkpoints leave some modules dense, so one that stores only a `weight` of floats is a plain Linear.
template <Backend B>
class GPTQLinear : public Linear<B> {
 public:
  using Fusable = GPTQLinear;

  GPTQLinear(Scope<B> at, const LinearOptions& options)
      : Linear<B>(at, with_stored_bias(at, options), bind(at, options)) {}

 private:
  /// AutoGPTQ long wrote a bias for every linear.
  static LinearOptions with_stored_bias(const Scope<B>& at, LinearOptions options) {
    options.bias = options.bias || (at.find("bias") && (at.find("qweight") || at.source().gptq));
    return options;
  }

  static typename B::Matrix bind(const Scope<B>& at, const LinearOptions& options) {
    detail::check_positive(at.prefix(), {options.in, options.out});
    detail::Binder& binder = detail::binder_of(at);
    detail::bind_activation_scales(binder, at.prefix());
    const detail::Encoding encoding = detail::encoding_of(binder, at.prefix());
    if (encoding == detail::Encoding::dense) return Linear<B>::dense(at, options);
    if (encoding == detail::Encoding::fp8)
      return at.build_matrix("weight", detail::bind_fp8(binder, at.prefix(), options.in, options.out));
    auto weights = detail::bind_integers(binder, at.prefix(), options.in, options.out);
    return weights ? at.build_grouped([&] { return std::move(*weights); }) : typename B::Matrix();
  }
};

template <class B>
struct detail::Fusion<GPTQLinear<B>> : Fusion<Linear<B>> {};

}  // namespace lamina
