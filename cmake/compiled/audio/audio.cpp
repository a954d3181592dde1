#include <lamina/audio/reader.ipp>
#include <lamina/audio/resampler.ipp>
#include <lamina/audio/writer.ipp>
