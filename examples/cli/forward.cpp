// `forward` and `diff`: tensors in, tensors out, for comparing with another implementation.
#include <limits>
#include <optional>

#include <lamina/observe/diff.hpp>

#include "family.hpp"

namespace lamina::cli {

Shape ForwardRequest::shape(const std::string& name, std::size_t rank) const {
  if (!has(name)) throw InputError(inputs_path, ": there is no tensor \"", name, "\"");
  Shape sizes = inputs.at(name).shape();
  while (sizes.size() > rank && sizes.front() == 1) sizes.erase(sizes.begin());
  if (sizes.size() != rank)
    throw InputError(inputs_path, ": ", name, " is ", describe(sizes), "; expected ", rank, " dimensions");
  return sizes;
}

std::vector<float> ForwardRequest::floats(const std::string& name, std::size_t rank) const {
  shape(name, rank);
  const StoredTensor& tensor = inputs.at(name);
  if (!detail::is_weight_type(tensor.dtype()))
    throw InputError(inputs_path, ": ", name, " is ", name_of(tensor.dtype()), "; expected F32");
  std::vector<float> values = tensor.floats();
  for (const float value : values) {
    if (!std::isfinite(value)) throw InputError(inputs_path, ": ", name, " holds a NaN or an infinity");
  }
  return values;
}

std::vector<TokenId> ForwardRequest::ids(const std::string& name, std::size_t rank) const {
  shape(name, rank);
  const StoredTensor& tensor = inputs.at(name);
  if (tensor.dtype() != DType::i64 && tensor.dtype() != DType::i32) {
    throw InputError(inputs_path, ": ", name, " is ", name_of(tensor.dtype()), "; expected I64 or I32");
  }
  std::vector<TokenId> values;
  for (const std::int64_t id : tensor.integers()) {
    if (id < 0 || id > std::numeric_limits<TokenId>::max())
      throw InputError(inputs_path, ": id ", id, " in ", name, " is out of range");
    values.push_back(static_cast<TokenId>(id));
  }
  return values;
}

StoredTensor ids_tensor(Shape shape, const std::vector<TokenId>& ids) {
  return {std::move(shape), std::vector<std::int64_t>(ids.begin(), ids.end())};
}

namespace {

class Forward : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.text("--inputs", inputs_, "A safetensors file of named inputs", true);
    flags.text("--outputs", outputs_, "The safetensors file to write", true);
    flags.whole("--greedy", greedy_, {0, 1 << 24}, "Adds this many greedy tokens or frames, with no stop rule");
    flags.text("--trace", trace_, "Also writes each layer's output to this file");
  }

  int run() override {
    refuse_same_file(inputs_, outputs_);
    refuse_same_file(inputs_, trace_);
    refuse_same_file(outputs_, trace_);
    // Opened first, so that a bad path fails before the work, and committed together.
    detail::OutputFile outputs(outputs_);
    std::optional<detail::OutputFile> trace_file;
    if (!trace_.empty()) trace_file.emplace(trace_);
    Trace trace;
    const ForwardRequest request{resolve(common_.model), inputs_, read_safetensors(inputs_).tensors,
                                 greedy_.value_or(0), trace_file ? &trace : nullptr};
    detail::write_safetensors(outputs, {family_of(common_, request.folder).forward(common_, request)});
    if (trace_file) {
      detail::write_safetensors(*trace_file, trace.file());
      trace_file->commit();
    }
    outputs.commit();
    return 0;
  }

  Common common_;
  std::string inputs_;
  std::string outputs_;
  std::string trace_;
  std::optional<Index> greedy_;
};

class Diff : public Command {
  void declare(Flags& flags) override {
    flags.text("first", first_, "A safetensors file, such as a trace");
    flags.text("second", second_, "Another");
    flags.number("--tolerance", tolerance_, {0, 1e9},
                 "Times a tensor's largest value if that is above 1; 2e-4 by default");
  }

  int run() override {
    const TensorFile first = read_safetensors(first_);
    const TensorFile second = read_safetensors(second_);
    const std::vector<TensorDifference> differences = compare(first, second);
    if (differences.empty()) throw InputError(first_, " and ", second_, " have no tensor name in common");
    const std::size_t unmatched = first.tensors.size() + second.tensors.size() - 2 * differences.size();
    if (unmatched != 0) note(detail::concat(unmatched, " tensors are in one file only, and were not compared"));
    for (std::size_t at = 0; at < differences.size(); ++at) {
      const TensorDifference& found = differences[at];
      if (!found.departs(tolerance_.value_or(2e-4))) continue;
      const auto kind = [&](const TensorFile& file) {
        return detail::concat(name_of(file.tensors.at(found.name).dtype()), " ",
                              describe(file.tensors.at(found.name).shape()));
      };
      const std::string how = found.comparable
                                  ? detail::concat("by up to ", static_cast<float>(found.largest),
                                                   ", among values up to ", static_cast<float>(found.scale))
                                  : detail::concat(kind(first), " against ", kind(second));
      print(detail::concat(found.name, " departs: ", how, "; the ", at, " tensors before it agree\n"));
      return 1;
    }
    print(detail::concat("all ", differences.size(), " tensors agree\n"));
    return 0;
  }

  std::string first_;
  std::string second_;
  std::optional<double> tolerance_;
};

const bool kAdded = add_command<Forward>("forward", "Run a model on named tensors") &&
                    add_command<Diff>("diff", "Name the first tensor that differs between two files");

}  // namespace
}  // namespace lamina::cli
