// One unit for all the speech models on Cpu, as they share their convolutions and attention.
#include <lamina/pipelines/codec.ipp>
#include <lamina/pipelines/tools/listen.hpp>
#include <lamina/pipelines/tools/speak.hpp>
#include <lamina/pipelines/tools/talk.hpp>

namespace lamina {

LAMINA_MIMI_INSTANCES(template)
LAMINA_MOSHI_INSTANCES(template)
LAMINA_MAYA3_INSTANCES(template)
LAMINA_WAV2VEC2_INSTANCES(template)
LAMINA_WAVLM_INSTANCES(template)

template Families codec_families<Cpu>();
template Families listen_families<Cpu>();
template Families speak_families<Cpu>();
template Families talk_families<Cpu>();
template Families tools::listen_families<Cpu>();
template Families tools::speak_families<Cpu>();
template Families tools::talk_families<Cpu>();

}  // namespace lamina
