#pragma once

#include <lamina/pipelines/mimi/detail/codec.hpp>
#include <lamina/pipelines/moshi/detail/talker.hpp>
#include <lamina/pipelines/talk_family.hpp>

namespace lamina {

/// The stock full-duplex family on a backend: moshi, whose folders also open as a CodecPipeline.
template <class B>
Families talk_families() {
  static_assert(Backend<B>);
  return {codec_family(detail::moshi_family(detail::load_dialogue<B>), detail::open_mimi<B>)};
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template lamina::Families lamina::talk_families<lamina::Cpu>();
#endif
