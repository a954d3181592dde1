#pragma once

#include <lamina/pipelines/maya3/detail/tools.hpp>
#include <lamina/pipelines/speak_families.hpp>
#include <lamina/pipelines/tools.hpp>

namespace lamina::tools {

/// lamina::speak_families(), with the tools of tools.hpp.
template <class B>
Families speak_families() {
  return {detail::tts::maya3_family(detail::tts::load_synthesizer<B>).add(detail::tts::maya3_tools<B>())};
}

}  // namespace lamina::tools

#ifdef LAMINA_COMPILED
extern template lamina::Families lamina::tools::speak_families<lamina::Cpu>();
#endif
