#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <lamina/layers/conv1d.hpp>

namespace lamina {

/// The sizes of a residual vector quantiser.
struct RvqOptions {
  Index width = 0;  ///< Of the vectors to quantise.
  Index codebooks = 0;
  Index entries = 0;      ///< Of each codebook.
  Index entry_width = 0;  ///< Vectors are projected to it and back, unless it equals `width`.
};

namespace detail {

inline void check_codebooks(Index wanted, Index present) {
  if (wanted < 1 || wanted > present) throw InputError("cannot use ", wanted, " codebooks; expected 1 to ", present);
}

/// Entry e is `embed_sum[e] / max(cluster_usage[e], 1e-5)`, in float32.
template <Backend B>
  requires Supports<B, op::MatMul, op::ArgMax, op::GatherRows>
class Codebook {
 public:
  Codebook(const Scope<B>& at, Index entries, Index width) {
    const WeightRef sums = at.require("embed_sum", {entries, width}, {.deviation = 0.2F});
    const WeightRef usage = at.require("cluster_usage", {entries}, {.mean = 1.0F, .deviation = 0.1F});
    if (at.find("initialized") || at.source().invention) at.require("initialized", {1});
    std::vector<float> values;
    entries_ = at.build_table([&] {
      values = divided(sums.read(), usage.read().floats());
      return StoredTensor({entries, width}, values);
    });
    offsets_ = at.build_constant(entries, [&] {
      std::vector<double> squares(entries);
      for (Index value = 0; value < std::ssize(values); ++value) {
        squares[value / width] -= 0.5 * values[value] * values[value];
      }
      return std::vector<float>(squares.begin(), squares.end());
    });
  }

  /// The nearest entry has the largest x . e - |e|^2 / 2.
  void find_nearest(Context<B>& ctx, MutableView<B, TokenId> ids, View<B> x) const {
    const Tensor<B> scores = ctx.tensor(x.rows(), entries_.rows());
    ctx(op::MatMul{.keep_float32 = true}, scores, x, entries_, offsets_);
    ctx(op::ArgMax{}, ids, scores);
    if constexpr (Implements<B, op::RefuseNan>) ctx(op::RefuseNan{.or_infinity = true}, ids, scores);
  }

  const typename B::Matrix& entries() const { return entries_; }

 private:
  static std::vector<float> divided(const StoredTensor& sums, const std::vector<float>& usage) {
    std::vector<float> values = sums.floats();
    sums.release();
    auto value = values.begin();
    for (const float count : usage) {
      for (const auto end = value + sums.shape()[1]; value != end; ++value) *value /= std::max(count, 1e-5F);
    }
    return values;
  }

  typename B::Matrix entries_;
  Parameter<B> offsets_;
};

}  // namespace detail

/// A residual vector quantiser. Keys: `input_proj`, `output_proj` (1-tap convolutions) and `layers.N.codebook`, none of
/// which is ever quantised. Codes are [rows, n], for any leading n of the codebooks.
template <Backend B>
  requires Supports<B, op::Add>
class Rvq {
 public:
  Rvq(Scope<B> at, const RvqOptions& o) : name_(at.name()), options_(o) {
    detail::check_positive(at.prefix(), {o.width, o.codebooks, o.entries, o.entry_width});
    if (o.width != o.entry_width || at.find("input_proj.weight")) {
      input_.emplace(at.sensitive() / "input_proj", Conv1dOptions{o.width, o.entry_width});
      output_.emplace(at.sensitive() / "output_proj", Conv1dOptions{o.entry_width, o.width});
    }
    for (Index level = 0; level < o.codebooks; ++level) {
      codebooks_.emplace_back(at / "layers" / level / "codebook", o.entries, o.entry_width);
    }
  }

  Index codebooks() const { return options_.codebooks; }

  /// Fills `codes`: each is the entry nearest to what those before it leave of x, the first on a tie.
  /// NaN is treated as op::RefuseNan says.
  void encode(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> x) const {
    detail::check_codebooks(codes.cols(), codebooks());
    detail::check_shape("a quantiser's input", x, codes.rows(), options_.width);
    ctx.observe(name_.empty() ? name_ : residual_name_, [&] {
      Tensor<B> residual = input_ ? (*input_)(ctx, x) : ctx.copy(x);
      const Tensor<B> entry = ctx.tensor(x.rows(), residual.cols());
      for (Index level = 0; level < codes.cols(); ++level) {
        codebooks_[level].find_nearest(ctx, codes.slice_cols(level, 1), residual);
        ctx(op::GatherRows{}, entry, codebooks_[level].entries(), codes.slice_cols(level, 1));
        ctx(op::Add{-1.0F}, residual, entry);
      }
      return residual;
    });
  }

  Tensor<B> decode(Context<B>& ctx, View<B, TokenId> codes) const {
    detail::check_codebooks(codes.cols(), codebooks());
    return ctx.observe(name_, [&] {
      Tensor<B> sum = ctx.tensor(codes.rows(), options_.entry_width);
      detail::sum_rows(ctx, {}, sum, [&](Index level) { return detail::Lookup{&codebooks_[level].entries()}; }, codes);
      return output_ ? (*output_)(ctx, sum) : std::move(sum);
    });
  }

 private:
  std::string name_;
  std::string residual_name_ = name_ + ".residual";  // What encode() shows an observer.
  RvqOptions options_;
  std::optional<Conv1d<B>> input_;
  std::optional<Conv1d<B>> output_;
  std::vector<detail::Codebook<B>> codebooks_;
};

/// The sizes of a quantiser with semantic and acoustic codebooks.
struct SplitRvqOptions {
  RvqOptions all;
  Index semantic = 1;  ///< The leading codebooks that form the first quantiser.
};

/// Two quantisers of the same vector, whose outputs are added. Keys: `semantic_residual_vector_quantizer` and
/// `acoustic_residual_vector_quantizer`. Its calls are those of Rvq.
template <Backend B>
class SplitRvq {
 public:
  SplitRvq(Scope<B> at, const SplitRvqOptions& o)
      : semantic_(at / "semantic_residual_vector_quantizer", part(o, o.semantic)),
        acoustic_(at / "acoustic_residual_vector_quantizer", part(o, o.all.codebooks - o.semantic)) {}

  Index codebooks() const { return semantic_.codebooks() + acoustic_.codebooks(); }

  void encode(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> x) const {
    const Index split = split_of(codes.cols());
    semantic_.encode(ctx, codes.slice_cols(0, split), x);
    if (split < codes.cols()) acoustic_.encode(ctx, codes.slice_cols(split, codes.cols() - split), x);
  }

  Tensor<B> decode(Context<B>& ctx, View<B, TokenId> codes) const {
    const Index split = split_of(codes.cols());
    Tensor<B> y = semantic_.decode(ctx, codes.slice_cols(0, split));
    if (split < codes.cols()) ctx(op::Add{}, y, acoustic_.decode(ctx, codes.slice_cols(split, codes.cols() - split)));
    return y;
  }

 private:
  static RvqOptions part(const SplitRvqOptions& o, Index codebooks) {
    return {o.all.width, codebooks, o.all.entries, o.all.entry_width};
  }

  Index split_of(Index used) const {
    detail::check_codebooks(used, codebooks());
    return std::min(used, semantic_.codebooks());
  }

  Rvq<B> semantic_;
  Rvq<B> acoustic_;
};

}  // namespace lamina
