#pragma once

// Compile with nvcc; the target lamina::cuda gives the flags and libraries.
#include <lamina/backends/cuda/attention.hpp>
#include <lamina/backends/cuda/backend.hpp>
#include <lamina/backends/cuda/cache.hpp>
#include <lamina/backends/cuda/elementwise.hpp>
#include <lamina/backends/cuda/experts.hpp>
#include <lamina/backends/cuda/norm.hpp>
#include <lamina/backends/cuda/pooling.hpp>
#include <lamina/backends/cuda/product.hpp>
#include <lamina/backends/cuda/routing.hpp>
#include <lamina/backends/cuda/sampling.hpp>
#include <lamina/core/context.hpp>
