#pragma once

// Maya 2 Native, text to speech, and the typed calls that run it: write_script turns a text and a voice into prompts,
// and speak turns those into audio.
#include <lamina/models/maya3/model.hpp>
#include <lamina/pipelines/maya3/prompt.hpp>
#include <lamina/pipelines/maya3/speak.hpp>
