#pragma once

// Maya 2 Native, text to speech: write_script turns a text and a voice into prompts, and speak turns those into audio.
#include <lamina/models/maya3/prompt.hpp>
#include <lamina/models/maya3/speak.hpp>
