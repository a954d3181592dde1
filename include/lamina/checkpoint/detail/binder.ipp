#pragma once

#include <algorithm>

#include <fnmatch.h>

#include <lamina/checkpoint/detail/binder.hpp>
#include <lamina/checkpoint/detail/export.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

inline bool rule_matches(const WeightRule& rule, const std::string& key) {
  return ::fnmatch(rule.pattern.c_str(), key.c_str(), 0) == 0;
}

LAMINA_BODY std::string join_key(std::string_view prefix, std::string_view name) {
  return concat(prefix, prefix.empty() || name.empty() ? "" : ".", name);
}

LAMINA_BODY Binder::Binder(const WeightSource& source, const LoadOptions& options)
    : source_(source), options_(options), aliases_(source.aliases) {}

LAMINA_BODY Binder::Binder(const WeightSource& source, const LoadOptions& options, const BindReport& plan,
                           Export* exported)
    : Binder(source, options) {
  exported_ = exported;
  threads_.emplace(options.threads);
  for (const auto& binding : plan.bound) total_bytes_ += binding.info.bytes();
}

LAMINA_BODY Binder::~Binder() = default;

LAMINA_BODY std::string Binder::resolve(const std::string& key) const {
  const auto alias = aliases_.find(key);
  return alias == aliases_.end() ? key : alias->second;
}

LAMINA_BODY std::optional<TensorInfo> Binder::find(const std::string& key) const {
  const auto found = source_.tensors.find(resolve(key));
  if (found != source_.tensors.end()) return found->second.info();
  if (is_replaced(key)) {
    TensorInfo was = source_.tensors.at(saved_key::stub(resolve(key))).info();
    if (!was.shape.empty()) was.shape.erase(was.shape.begin());
    return was;
  }
  if (!source_.invention || ::fnmatch("*.[0-9]*.*", key.c_str(), 0) != 0) return std::nullopt;
  if (source_.gptq && key.ends_with(".qweight")) return TensorInfo{DType::i32, {}};
  if (source_.lora && key.ends_with(peft_key::kDown)) return TensorInfo{source_.invention->dtype, {}};
  return std::nullopt;
}

LAMINA_BODY bool Binder::is_replaced(const std::string& key) const {
  return !source_.tensors.contains(resolve(key)) && source_.tensors.contains(saved_key::stub(resolve(key)));
}

LAMINA_BODY bool Binder::has_saved_matrices() const { return saved_key::any_in(source_.tensors); }

LAMINA_BODY const StoredTensor* Binder::unchanged(const std::string& key) const {
  const auto found = source_.tensors.find(resolve(key));
  return found == source_.tensors.end() || changed_by_adapter.contains(key) ? nullptr : &found->second;
}

LAMINA_BODY void Binder::tie(const std::string& key, const std::string& twin) {
  ties_.emplace(key, twin);
  if (!find(key)) {
    aliases_.emplace(key, resolve(twin));
  } else if (!find(twin)) {
    aliases_.emplace(twin, resolve(key));
  }
}

LAMINA_BODY bool Binder::are_tied(const std::string& key, const std::string& twin) const {
  const auto follows = [&](const std::string& a, const std::string& b) {
    return ties_.contains(a) && ties_.at(a) == b;
  };
  return follows(key, twin) || follows(twin, key);
}

LAMINA_BODY TensorInfo Binder::require(const std::string& name, const Shape& shape, const WeightSpec& spec) {
  const std::string key = resolve(name);
  const bool first_use = used_.insert(key).second;
  const bool replaced = is_replaced(key);
  TensorInfo info{spec.integers ? DType::i32 : source_.invention ? source_.invention->dtype : DType::f32, shape};
  if (replaced) {
    used_.insert(saved_key::stub(key));
    if (exporting()) exported_->keep(saved_key::stub(key), source_.tensors.at(saved_key::stub(key)));
  }
  if (replaced || source_.tensors.contains(key)) {
    const TensorInfo found = find(key).value_or(TensorInfo());
    info.dtype = found.dtype;
    const bool integers = found.dtype == DType::i32 || found.dtype == DType::i64;
    if (found.shape != shape || !(spec.any_dtype || (spec.integers ? integers : is_weight_type(found.dtype)))) {
      reject(key, concat("found ", name_of(found.dtype), " ", describe(found.shape), ", expected ",
                         spec.integers ? "I32 " : "F32, F16 or BF16 ", describe(shape)));
      return info;
    }
  } else if (!source_.invention) {
    if (first_use) report_.missing.push_back(key);
    return info;
  }
  if (first_use && !replaced) report_.bound.push_back({key, info});
  if (exporting()) specs_.emplace(key, spec);
  return info;
}

LAMINA_BODY WeightSpec Binder::require_exactly(const std::string& key, const TensorInfo& info) {
  const std::optional<TensorInfo> found = find(key);
  if (found && *found != info) {
    reject(key, concat("found ", name_of(found->dtype), " ", describe(found->shape), ", expected ", name_of(info.dtype),
                       " ", describe(info.shape)));
  }
  WeightSpec spec{.integers = info.dtype == DType::i32, .any_dtype = !found || found->dtype == info.dtype};
  require(key, info.shape, spec);
  return spec;
}

LAMINA_BODY StoredTensor Binder::read(const std::string& name, const TensorInfo& info, const WeightSpec& spec) {
  if (!reading()) throw InputError(name, ": values can be read only inside the callbacks of a scope");
  const std::string key = resolve(name);
  if (is_replaced(key))
    throw FileError(source_.origin, ": ", key, " is stored only quantised, and this model needs it as it was");
  if (read_.insert(key).second) {
    if (options_.progress) options_.progress({key, done_bytes_, total_bytes_});
    done_bytes_ += info.bytes();
  }
  const auto stored = source_.tensors.find(key);
  StoredTensor tensor =
      stored != source_.tensors.end() ? stored->second : invent(source_.invention->seed, key, info, spec, threads());
  // An export has no aliases but those that the model makes itself.
  if (exporting()) exported_->keep(are_tied(name, key) ? key : name, tensor);
  return tensor;
}

LAMINA_BODY void Binder::export_unread() {
  for (const auto& [key, info] : report_.bound) {
    if (!read_.contains(key)) read(key, info, specs_.at(key));
  }
}

LAMINA_BODY void Binder::note_merged(const std::string& key, const StoredTensor& merged) {
  if (exporting()) exported_->note_merged(key, merged);
}

LAMINA_BODY void Binder::finish_progress() const {
  if (options_.progress) options_.progress({"", total_bytes_, total_bytes_});
}

LAMINA_BODY void Binder::ignore(const std::string& key) { harmless_.insert(key); }

LAMINA_BODY void Binder::reject(const std::string& key, const std::string& reason) {
  report_.mismatched.emplace(key, reason);
  used_.insert(key);
}

LAMINA_BODY WeightFormat Binder::format_of(const std::string& key, bool sensitive) {
  matrix_keys_.push_back(key);
  for (const WeightRule& rule : options_.weight_rules) {
    if (rule_matches(rule, key)) return rule.format;
  }
  return sensitive ? WeightFormat::stored : options_.weights;
}

LAMINA_BODY Index Binder::ordinal_of(const std::string& key, bool whole, bool sensitive) {
  std::vector<Asked>& asked = asked_[key];
  const Asked how = !whole ? Asked::built : sensitive ? Asked::whole_and_sensitive : Asked::whole;
  const Index ordinal = (whole ? std::ranges::find(asked, how) : asked.end()) - asked.begin();
  if (ordinal == std::ssize(asked)) asked.push_back(how);
  return ordinal;
}

LAMINA_BODY void Binder::check_weight_rules() const {
  for (const WeightRule& rule : options_.weight_rules) {
    if (std::ranges::any_of(matrix_keys_, [&](const std::string& key) { return rule_matches(rule, key); })) continue;
    throw InputError("the pattern \"", rule.pattern, "\" matches no matrix that can be quantised",
                     matrix_keys_.empty() ? "" : ", such as " + matrix_keys_.back());
  }
}

LAMINA_BODY std::any& Binder::shared_matrix(const std::string& key, WeightFormat format) {
  return matrices_[{resolve(key), format}];
}

LAMINA_BODY BindReport Binder::report() const {
  BindReport report = report_;
  const std::string under = options_.prefix.empty() ? "" : options_.prefix + ".";
  for (const auto& [key, tensor] : source_.tensors) {
    if (key.starts_with(under) && !used_.contains(key) && !is_harmless(key)) report.unused.push_back(key);
  }
  return report;
}

LAMINA_BODY bool Binder::is_harmless(const std::string& key) const {
  for (std::size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1)) {
    if (harmless_.contains(key.substr(0, dot))) return true;
  }
  return harmless_.contains(key);
}

}  // namespace lamina::detail
