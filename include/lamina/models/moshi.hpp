#pragma once

// Moshi, and the typed loops that run it: MoshiDialogue on samples, and MoshiGenerator on codes.
#include <lamina/models/moshi/model.hpp>
#include <lamina/pipelines/moshi/dialogue.hpp>
#include <lamina/pipelines/moshi/generator.hpp>
