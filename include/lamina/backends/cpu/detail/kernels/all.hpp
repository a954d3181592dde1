#pragma once

#include <lamina/backends/cpu/detail/kernels/attention.hpp>
#include <lamina/backends/cpu/detail/kernels/cache.hpp>
#include <lamina/backends/cpu/detail/kernels/elementwise.hpp>
#include <lamina/backends/cpu/detail/kernels/limits.hpp>
#include <lamina/backends/cpu/detail/kernels/norm.hpp>
#include <lamina/backends/cpu/detail/kernels/product.hpp>
#include <lamina/backends/cpu/detail/kernels/sampling.hpp>
