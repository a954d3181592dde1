#pragma once

// The core, checkpoints, the CPU backend, the layers and generation. Models and other backends are included one by one.
#include <lamina/backends/cpu.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/core/replayed_step.hpp>
#include <lamina/generate/generate.hpp>
#include <lamina/layers/attention.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/layers/embedding.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/mlp.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/version.hpp>
