#include <lamina/pipelines/detail/sentence_modules.ipp>
#include <lamina/pipelines/tools/embed.hpp>

template lamina::Families lamina::embed_families<lamina::Cpu>();
template lamina::Families lamina::tools::embed_families<lamina::Cpu>();
