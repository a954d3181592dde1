#include <lamina/generate/bans.ipp>
#include <lamina/generate/detail/answer.ipp>
#include <lamina/generate/detail/ban_list.ipp>
#include <lamina/generate/detail/logit_rules.ipp>
#include <lamina/generate/detail/state_file.ipp>
#include <lamina/generate/drafter.ipp>
#include <lamina/generate/engine.hpp>
#include <lamina/generate/options.ipp>
#include <lamina/generate/request.ipp>
#include <lamina/generate/sampler.ipp>

template class lamina::Engine<lamina::Cpu>;
