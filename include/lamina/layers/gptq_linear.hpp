#pragma once

#include <utility>

#include <lamina/checkpoint/detail/gptq.hpp>
#include <lamina/layers/linear.hpp>

namespace lamina {

/// A linear with GPTQ weights. Keys: `qweight`, `qzeros`, `scales`, and `g_idx` and `bias` if stored. GPTQ checkpoints
/// leave some modules dense, so one that stores `weight` instead is a plain Linear.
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
    if (at.find("qweight")) {
      if (at.find("weight")) at.reject("weight", "the module stores qweight too");
      auto weights = detail::bind_gptq(detail::binder_of(at), at.prefix(), options.in, options.out);
      return weights ? at.build_grouped([&] { return std::move(*weights); }) : typename B::Matrix();
    }
    if (!at.find("qzeros") || at.find("weight")) return Linear<B>::dense(at, options);
    at.require("qweight", {}, {.integers = true});  // Names the key that is really missing.
    for (const char* part : {"qzeros", "scales", "g_idx"}) at.ignore(part);
    return {};
  }
};

template <class B>
struct detail::Fusion<GPTQLinear<B>> : Fusion<Linear<B>> {};

}  // namespace lamina
