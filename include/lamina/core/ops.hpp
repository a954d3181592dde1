#pragma once

// An operation is a tag type with its options as fields. It has a `Signature<B>`, may `check` its arguments for all
// backends, and if it fuses others gives their composition as `unfused`. Outputs come first.
#include <lamina/core/ops/attention.hpp>
#include <lamina/core/ops/elementwise.hpp>
#include <lamina/core/ops/matrix.hpp>
#include <lamina/core/ops/norm.hpp>
#include <lamina/core/ops/pooling.hpp>
#include <lamina/core/ops/routing.hpp>
#include <lamina/core/ops/sampling.hpp>
#include <lamina/core/ops/transfer.hpp>
