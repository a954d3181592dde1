#pragma once

#include <lamina/pipelines/ecapa/detail/tools.hpp>
#include <lamina/pipelines/maya3/detail/tools.hpp>
#include <lamina/pipelines/speak_families.hpp>
#include <lamina/pipelines/tools.hpp>

namespace lamina::tools {

/// lamina::speak_families(), with the tools of tools.hpp. These also take the speaker encoder, ecapa.
template <class B>
Families speak_families() {
  Families families{detail::tts::maya3_family(detail::tts::load_synthesizer<B>, detail::tts::encode_speaker<B>)
                        .add(detail::tts::maya3_tools<B>())};
  if constexpr (Supports<B, op::ColumnMoments, op::SoftCap>) families.add(detail::ecapa::family_with_tools<B>());
  return families;
}

}  // namespace lamina::tools

#ifdef LAMINA_COMPILED
extern template lamina::Families lamina::tools::speak_families<lamina::Cpu>();
#endif
