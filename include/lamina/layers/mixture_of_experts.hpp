#pragma once

#include <optional>
#include <string>

#include <lamina/layers/detail/experts.hpp>
#include <lamina/layers/mlp.hpp>
#include <lamina/layers/router.hpp>

namespace lamina {

/// The names of a mixture's parts under its prefix.
struct MixtureKeys {
  std::string router = "gate";
  std::string experts = "experts";
  std::string shared = "shared_experts";
};

/// The options of a MixtureOfExperts and of its parts.
template <class OfRouter = RouterOptions>
struct MixtureOptions {
  OfRouter router;
  MlpOptions expert;
  Index shared_inner = 0;  ///< Unless 0, every row also passes an expert with this inner size.
  MixtureKeys keys = {};
};

/// y = the weighted sum of the GatedMlps that the router chooses for each row. A step reads only those, each once.
template <Backend B, Projection<B> P = Linear<B>, Router<B> Chooser = TopKRouter<B, P>>
  requires Supports<B, op::Fill, op::Copy, op::Add>
class MixtureOfExperts {
 public:
  using Options = MixtureOptions<typename Chooser::Options>;

  MixtureOfExperts(Scope<B> at, const Options& o)
      : name_(at.name()),
        router_(at / o.keys.router, o.router),
        experts_(at / o.keys.experts, o.router.experts, o.expert) {
    MlpOptions shared = o.expert;
    shared.inner = o.shared_inner;
    if (shared.inner != 0) shared_.emplace(at / o.keys.shared, shared);
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = experts_(ctx, x, router_(ctx, x));
      if (shared_) ctx(op::Add{}, y, (*shared_)(ctx, x));
      return y;
    });
  }

 private:
  std::string name_;
  Chooser router_;
  detail::Experts<B, P> experts_;
  std::optional<GatedMlp<B, P>> shared_;
};

}  // namespace lamina
