#pragma once

// An earlier path of the header below.
#include <lamina/pipelines/moshi/generator.hpp>
