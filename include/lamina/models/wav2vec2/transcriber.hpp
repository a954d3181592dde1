#pragma once

// An earlier path of the header below.
#include <lamina/pipelines/wav2vec2/transcriber.hpp>
