#pragma once

#include <lamina/backends/reference/attention.hpp>
#include <lamina/backends/reference/backend.hpp>
#include <lamina/backends/reference/dense.hpp>
#include <lamina/backends/reference/sampling.hpp>
#include <lamina/core/context.hpp>
