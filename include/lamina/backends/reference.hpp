#pragma once

#include <lamina/backends/detail/host_pooling.hpp>
#include <lamina/backends/detail/host_routing.hpp>
#include <lamina/backends/reference/attention.hpp>
#include <lamina/backends/reference/backend.hpp>
#include <lamina/backends/reference/dense.hpp>
#include <lamina/backends/reference/sampling.hpp>
#include <lamina/core/context.hpp>
