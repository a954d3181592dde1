#pragma once

#include <any>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/binder.hpp>
#include <lamina/checkpoint/detail/matrix_request.hpp>
#include <lamina/core/backend.hpp>

namespace lamina {

/// A tensor that a layer has required. Its values can be read only inside a scope's build callbacks.
class WeightRef {
 public:
  WeightRef(detail::Binder& binder, std::string key, const Shape& shape, WeightSpec spec)
      : binder_(&binder), key_(std::move(key)), info_(binder.require(key_, shape, spec)), spec_(std::move(spec)) {}

  const std::string& key() const { return key_; }
  const TensorInfo& info() const { return info_; }
  StoredTensor read() const { return binder_->read(key_, info_, spec_); }

 private:
  detail::Binder* binder_;
  std::string key_;
  TensorInfo info_;
  WeightSpec spec_;
};

template <Backend B>
class Scope;

namespace detail {

/// For the readers of weight formats, whose bodies serve every backend.
template <class B>
Binder& binder_of(const Scope<B>& at) {
  return *at.binder_;
}

}  // namespace detail

/// A cursor into a source of weights, valid while the model is being constructed. `load` runs constructors first
/// against the headers, perhaps several times, when every weight comes back empty and no callback runs, and then once
/// for real.
template <Backend B>
class Scope {
 public:
  using Matrix = typename B::Matrix;
  using Edit = std::function<StoredTensor(const StoredTensor&, ThreadPool&)>;

  explicit Scope(detail::Binder& binder)
      : binder_(&binder),
        prefix_(binder.options().prefix),
        lora_root_(prefix_.size()),
        lora_(pointer_to(binder.source().lora)) {}

  Scope operator/(std::string_view name) const {
    Scope inner = *this;
    inner.prefix_ = key(name);
    inner.unnamed_ = false;
    return inner;
  }
  Scope operator/(Index number) const { return *this / detail::concat(number); }

  const std::string& prefix() const { return prefix_; }
  std::string key(std::string_view name) const { return detail::join_key(prefix_, name); }
  const LoadOptions& options() const { return binder_->options(); }
  const WeightSource& source() const { return binder_->source(); }

  /// The layer's name for Context::observe.
  std::string name() const { return unnamed_ ? "" : prefix_; }

  /// The dtype and shape of a stored tensor. Random sources find only what their format calls for, with no shape.
  std::optional<TensorInfo> find(std::string_view name) const { return binder_->find(key(name)); }

  /// A matrix for op::MatMul, quantised as the load options ask.
  Matrix matrix(std::string_view name, Index rows, Index cols) const {
    const WeightSpec spec{.deviation = 1.0F / std::sqrt(static_cast<float>(cols))};
    const WeightRef weight = require(name, {rows, cols}, spec);
    return shared(weight, plan(name, {rows, cols}));
  }

  /// A matrix that stays dense, for op::GatherRows.
  Matrix table(std::string_view name, Index rows, Index cols) const {
    return shared(require(name, {rows, cols}, {.deviation = 0.05F}), {key(name)});
  }

  /// One row of floats.
  Parameter<B> vector(std::string_view name, Index size, const WeightSpec& spec = {}) const {
    const WeightRef weight = require(name, {size}, spec);
    return build_constant(size, [&] { return weight.read().floats(); });
  }

  WeightRef require(std::string_view name, const Shape& shape, const WeightSpec& spec = {}) const {
    return {*binder_, key(name), shape, spec};
  }

  /// A matrix from the [rows, cols] tensor that `make` returns, quantised as the key `name` would be. A checkpoint that
  /// was saved quantised holds the result in place of what `make` read, and `make` is then not called.
  Matrix build_matrix(std::string_view name, FunctionRef<StoredTensor()> make) const {
    return pack(plan(name, {}), make);
  }

  Matrix build_table(FunctionRef<StoredTensor()> make) const { return pack({prefix_}, make); }

  Matrix build_grouped(FunctionRef<GroupedWeights()> make) const {
    if (!binder_->reading()) return {};
    const GroupedWeights weights = make();
    if (!weights.column_scales.empty() &&
        (!detail::ScalesColumns<Matrix> || std::ssize(weights.column_scales) != weights.cols()))
      throw InputError(prefix_, ": column_scales needs a value for each column, and a matrix with kColumnScales");
    return binder_->exporting() ? Matrix() : Matrix(weights, binder_->threads());
  }

  /// The values that `make` returns, as rows of `cols`.
  Parameter<B> build_constant(Index cols, FunctionRef<std::vector<float>()> make) const {
    return binder_->reading() ? Parameter<B>(make(), cols) : Parameter<B>();
  }

  /// Declares a key, or all the keys under it, harmless if present.
  void ignore(std::string_view name) const { binder_->ignore(key(name)); }

  /// Reports a stored key as mismatched, along with all the other faults of the load.
  void reject(std::string_view name, const std::string& reason) const { binder_->reject(key(name), reason); }

  /// Lets either key stand for the other where only one is stored.
  void tie(std::string_view name, std::string_view twin) const { binder_->tie(key(name), key(twin)); }

  /// Matrices under the result are not quantised, unless a rule of the caller's names them.
  Scope sensitive() const { return with(&Scope::sensitive_, true); }

  /// For a layer inside a wrapper that has the same prefix, and reports the output itself.
  Scope unnamed() const { return with(&Scope::unnamed_, true); }

  /// matrix() under the result passes the stored tensor through `edit` first, to merge a LoRA pair into it.
  Scope edited(Edit edit) const { return with(&Scope::edit_, std::make_shared<const Edit>(std::move(edit))); }

  /// The LoRA pairs under the result follow `config`, whose patterns match module names from here on.
  Scope with_lora(const LoraConfig& config) const {
    return with(&Scope::lora_, std::make_shared<const LoraConfig>(config)).with(&Scope::lora_root_, prefix_.size());
  }
  const LoraConfig* lora() const { return lora_.get(); }

  /// Each StepLinear under the result has this many matrices.
  Scope with_steps(Index steps) const { return with(&Scope::steps_, steps); }
  Index steps() const { return steps_; }

  /// The prefix as an adapter names it.
  std::string lora_module() const {
    return prefix_.substr(std::min(prefix_.size(), lora_root_ + (lora_root_ > 0 ? 1 : 0)));
  }

  /// Tells load_adapter of a projection that takes a pair.
  void declare_lora_slot(Index in, Index out) const { binder_->lora_slots().push_back({lora_module(), in, out}); }

 private:
  friend detail::Binder& detail::binder_of<B>(const Scope& at);

  static std::shared_ptr<const LoraConfig> pointer_to(const std::optional<LoraConfig>& config) {
    return config ? std::make_shared<const LoraConfig>(*config) : nullptr;
  }

  template <class Field>
  Scope with(Field Scope::* field, Field value) const {
    Scope changed = *this;
    changed.*field = std::move(value);
    return changed;
  }

  detail::MatrixRequest plan(std::string_view name, const Shape& shape) const {
    return detail::MatrixRequest::plan(*binder_, key(name), shape, sensitive_, edit_ && !shape.empty(),
                                       detail::ScalesColumns<Matrix>);
  }

  Matrix shared(const WeightRef& weight, const detail::MatrixRequest& request) const {
    const auto make = [&] {
      if (!edit_) return weight.read();
      StoredTensor edited = (*edit_)(weight.read(), binder_->threads());
      binder_->note_merged(weight.key(), edited);
      return edited;
    };
    if (!binder_->reading() || binder_->exporting() || edit_) return pack(request, make);
    std::any& kept = binder_->shared_matrix(weight.key(), request.format);
    if (!kept.has_value()) kept = pack(request, make);
    return std::any_cast<Matrix>(kept);
  }

  Matrix pack(const detail::MatrixRequest& request, FunctionRef<StoredTensor()> make) const {
    const auto weights = binder_->reading() ? request.obtain(*binder_, make) : std::nullopt;
    if (!weights) return {};
    if (!weights->grouped) return Matrix(weights->dense, binder_->threads());
    Matrix packed(*weights->grouped, binder_->threads());
    weights->dense.release();
    return packed;
  }

  detail::Binder* binder_;
  std::string prefix_;
  std::size_t lora_root_;
  std::shared_ptr<const LoraConfig> lora_;
  std::shared_ptr<const Edit> edit_;
  Index steps_ = 1;
  bool sensitive_ = false;
  bool unnamed_ = false;
};

}  // namespace lamina
