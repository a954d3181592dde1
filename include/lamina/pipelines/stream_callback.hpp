#pragma once

#include <lamina/core/stream_callback.hpp>
