#pragma once

#include <lamina/backends/cpu/attention.hpp>
#include <lamina/backends/cpu/backend.hpp>
#include <lamina/backends/cpu/cache.hpp>
#include <lamina/backends/cpu/elementwise.hpp>
#include <lamina/backends/cpu/norm.hpp>
#include <lamina/backends/cpu/product.hpp>
#include <lamina/backends/cpu/sampling.hpp>
#include <lamina/backends/detail/host_pooling.hpp>
#include <lamina/backends/detail/host_routing.hpp>
#include <lamina/core/context.hpp>
