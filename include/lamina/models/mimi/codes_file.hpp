#pragma once

// An earlier path of the header below.
#include <lamina/pipelines/mimi/codes_file.hpp>
