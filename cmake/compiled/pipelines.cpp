#include <lamina/pipelines/detail/harness.ipp>
#include <lamina/pipelines/detail/text_tools.ipp>
#include <lamina/pipelines/detail/tools_job.ipp>
#include <lamina/pipelines/family.ipp>
#include <lamina/pipelines/tools.ipp>
#include <lamina/pipelines/tools/text.hpp>

template lamina::Families lamina::text_families<lamina::Cpu>();
template lamina::Families lamina::tools::text_families<lamina::Cpu>();
