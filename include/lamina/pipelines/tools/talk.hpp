#pragma once

#include <lamina/pipelines/mimi/detail/tools.hpp>
#include <lamina/pipelines/moshi/detail/tools.hpp>
#include <lamina/pipelines/talk_families.hpp>
#include <lamina/pipelines/tools.hpp>

namespace lamina::tools {

/// lamina::codec_families() and lamina::talk_families(), with the tools of tools.hpp.
template <class B>
Families talk_families() {
  return {
      detail::mimi_family<B>("mimi").add(detail::mimi_tools<B>()),
      codec_family(detail::moshi_family(detail::load_dialogue<B>), detail::open_mimi<B>).add(detail::moshi_tools<B>())};
}

}  // namespace lamina::tools

#ifdef LAMINA_COMPILED
extern template lamina::Families lamina::tools::talk_families<lamina::Cpu>();
#endif
