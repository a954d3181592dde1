#pragma once

// An earlier path of the header below.
#include <lamina/pipelines/maya3/voices.hpp>
