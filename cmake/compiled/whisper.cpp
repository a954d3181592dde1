#include <lamina/layers/log_mel.ipp>
#include <lamina/models/whisper/config.ipp>
#include <lamina/pipelines/whisper/detail/listener.ipp>
