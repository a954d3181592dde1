#pragma once

#include <lamina/models/moshi/dialogue.hpp>
#include <lamina/models/moshi/generator.hpp>
#include <lamina/models/moshi/model.hpp>
