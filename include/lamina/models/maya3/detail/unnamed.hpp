#pragma once

#include <lamina/checkpoint/scope.hpp>
#include <lamina/layers/detail/fusion.hpp>

namespace lamina::detail::tts {

/// A branch whose keys lie directly under its block's prefix, which in a trace is the block's own name.
template <class Branch>
struct Unnamed : Branch {
  template <Backend B, class Options>
  Unnamed(const Scope<B>& at, const Options& options) : Branch(at.unnamed(), options) {}
};

}  // namespace lamina::detail::tts

template <class Branch>
struct lamina::detail::Fusion<lamina::detail::tts::Unnamed<Branch>> : Fusion<Branch> {};
