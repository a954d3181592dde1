#pragma once

#include <cstddef>
#include <utility>
#include <variant>

#include <lamina/layers/projection.hpp>

namespace lamina {
namespace detail {

template <class Kind>
concept HasCacheShape = requires(const Kind kind) { kind.cache_shape(); };

}  // namespace detail

/// One of several kinds of block or of feed-forward, by the options that it is given. Each kind declares its `Options`.
template <Backend B, class... Kinds>
class OneOf {
 public:
  using Options = std::variant<typename Kinds::Options...>;

  OneOf(Scope<B> at, const Options& options) : part_(make<0>(at, options)) {}

  CacheShape cache_shape() const
    requires(detail::HasCacheShape<Kinds> && ...)
  {
    return std::visit([](const auto& part) { return part.cache_shape(); }, part_);
  }

  auto operator()(Context<B>& ctx, const auto&... arguments) const {
    return std::visit([&](const auto& part) { return part(ctx, arguments...); }, part_);
  }

 private:
  friend struct detail::Fusion<OneOf>;

  /// By index, as two kinds may have one type of options.
  template <std::size_t Kind>
  static std::variant<Kinds...> make(const Scope<B>& at, const Options& options) {
    if constexpr (Kind + 1 < sizeof...(Kinds)) {
      if (options.index() != Kind) return make<Kind + 1>(at, options);
    }
    return std::variant<Kinds...>(std::in_place_index<Kind>, at, std::get<Kind>(options));
  }

  std::variant<Kinds...> part_;
};

template <class B, class... Kinds>
struct detail::Fusion<OneOf<B, Kinds...>> {
  static constexpr bool kAdds = true;

  static bool add(Context<B>& ctx, const OneOf<B, Kinds...>& self, MutableView<B> x, const InputNorm<B>& norm) {
    const auto add_kind = [&]<class Kind>(const Kind& part) {
      if constexpr (AddingBranch<Kind>) {
        return Fusion<Kind>::add(ctx, part, x, norm);
      } else {
        return false;
      }
    };
    return std::visit(add_kind, self.part_);
  }
};

}  // namespace lamina
