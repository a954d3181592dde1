#pragma once

#include <lamina/pipelines/codec_family.hpp>
#include <lamina/pipelines/mimi/detail/codec.hpp>

namespace lamina {

/// The stock codec on a backend: mimi, and the one inside a moshi folder. This moshi does not talk, so a program that
/// wants both jobs adds talk_families() after these.
template <class B>
Families codec_families() {
  static_assert(Backend<B>);
  return {detail::mimi_family<B>("mimi"), detail::mimi_family<B>("moshi")};
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template lamina::Families lamina::codec_families<lamina::Cpu>();
#endif
