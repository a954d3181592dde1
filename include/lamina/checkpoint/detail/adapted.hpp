#pragma once

#include <set>
#include <string>

#include <lamina/checkpoint/detail/binder.hpp>

namespace lamina::detail {

/// Runs a model's constructor once over a binder.
using Construct = FunctionRef<void(Binder& binder)>;

/// Weights with an adapter applied, but for the pairs that the model's LoRALinear layers take.
struct Adapted {
  WeightSource source;
  std::set<std::string> changed;  ///< The base's keys that now hold other values, and perhaps more or fewer rows.
};

/// Applies the options' adapter, or else the source's own. Without `compute` the shapes are right and no value is read.
Adapted adapt(const WeightSource& source, const LoadOptions& options, Construct construct, bool compute);

/// Whether `copy` holds the values of `original`, exactly or, if `rounded`, as near as the coarser dtype can.
bool is_copy(const StoredTensor& copy, const StoredTensor& original, bool rounded);

/// Asks a model for its embedding and output layer as the checkpoint has them, since PEFT saves copies of those.
struct StoredTables {};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/adapted.ipp>
#endif
