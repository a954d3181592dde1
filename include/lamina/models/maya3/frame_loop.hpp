#pragma once

// An earlier path of the headers below.
#include <lamina/pipelines/maya3/options.hpp>
#include <lamina/pipelines/maya3/script.hpp>
