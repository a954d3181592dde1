#pragma once

#include <concepts>

#include <lamina/checkpoint/scope.hpp>

namespace lamina::detail {

template <class Part, class B, class Usual>
struct PartOptions {
  using Type = Usual;
};

/// A part that takes the usual options as well as unrelated ones of its own gets the usual ones.
template <class Part, class B, class Usual>
  requires std::constructible_from<Part, Scope<B>, const typename Part::Options&> &&
           (std::convertible_to<Usual, typename Part::Options> ||
            !std::constructible_from<Part, Scope<B>, const Usual&>)
struct PartOptions<Part, B, Usual> {
  using Type = typename Part::Options;
};

/// The `Options` that a part declares, or else those that are usual in its place.
template <class Part, class B, class Usual>
using OptionsOf = typename PartOptions<Part, B, Usual>::Type;

}  // namespace lamina::detail
