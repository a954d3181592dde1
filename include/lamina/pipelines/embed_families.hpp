#pragma once

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/bert.hpp>
#include <lamina/pipelines/embed_family.hpp>

namespace lamina {

/// The stock text encoder on a backend: bert.
template <class B>
Families embed_families() {
  static_assert(Backend<B>);
  return {embed_family<B, Bert<B, AutoLinear<B>>>(Family("bert"))};
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template lamina::Families lamina::embed_families<lamina::Cpu>();
#endif
