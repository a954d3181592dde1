#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include <lamina/core/batch.hpp>
#include <lamina/core/detail/expert_ops.hpp>
#include <lamina/layers/mlp.hpp>
#include <lamina/layers/router.hpp>

namespace lamina::detail {

/// Feed-forwards under the numbers 0, 1, 2, ..., and the weighted sum of those that each row has chosen.
template <Backend B, Projection<B> P>
class Experts {
 public:
  Experts(const Scope<B>& at, Index count, const MlpOptions& options) : function_(options.activation) {
    op::Route{}.check_counts(count, 1);
    each_.reserve(count);
    while (std::ssize(each_) < count) each_.emplace_back(at / std::ssize(each_), options);
    if constexpr (kMapped) {
      for (std::size_t which = options.keys.gate.empty() ? 1 : 0; which < maps_.size(); ++which) {
        maps_[which] = maps_of(which);
        mapped_ = mapped_ && !maps_[which].empty();
      }
    }
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x, const Routing<B>& routing) const {
    check_shape("the chosen experts", routing.ids, x.rows(), routing.ids.cols());
    check_shape("the weights of the chosen experts", routing.weights, x.rows(), routing.ids.cols());
    Tensor<B> y = ctx.tensor(x.rows(), x.cols());
    if constexpr (FusingBackend<B>) {
      mix_on_device(ctx, y, x, routing);
    } else {
      mix_by_stream(ctx, y, x, routing);
    }
    return y;
  }

 private:
  using Expert = GatedMlp<B, P>;
  static constexpr bool kMapped = FusingBackend<B> && MappedProjection<P, B>;

  ExpertMaps<B> maps_of(std::size_t which) const
    requires kMapped
  {
    std::vector<AffineMap<B>> maps;
    for (const Expert& expert : each_) {
      const P* projection = Fusion<Expert>::projections(expert)[which];
      maps.push_back({&projection->matrix(), projection->bias()});
    }
    return ExpertMaps<B>(maps);
  }

  /// Experts that are more than their matrices in this step, as under an unmerged adapter, all run on every row.
  void mix_on_device(Context<B>& ctx, MutableView<B> y, View<B> x, const Routing<B>& routing) const
    requires FusingBackend<B>
  {
    if constexpr (kMapped) {
      const auto plain = [&](const Expert& expert) {
        return std::ranges::all_of(Fusion<Expert>::projections(expert),
                                   [&](const P* part) { return part == nullptr || Fusion<P>::map(ctx, *part); });
      };
      if (mapped_ && std::ranges::all_of(each_, plain)) {
        check_shape("the input of experts", x, x.rows(), maps_[1].layout().cols());
        return ctx(MixExperts{function_}, y, x, routing.ids, routing.weights, maps_[0], maps_[1], maps_[2]);
      }
    }
    ctx(op::Fill{}, y);
    for (TokenId id = 0; id < std::ssize(each_); ++id) {
      ctx(AddWhereChosen{id}, y, each_[id](ctx, x), routing.ids, routing.weights);
    }
  }

  /// A projection cannot tell whose gathered rows it has, so streams with different adapters go one by one.
  void mix_by_stream(Context<B>& ctx, MutableView<B> y, View<B> x, const Routing<B>& routing) const {
    const HostTensor<TokenId> ids = ctx.template host_tensor<TokenId>(x.rows(), routing.ids.cols());
    const HostTensor<> weights = ctx.host_tensor(ids.rows(), ids.cols());
    ctx.read(routing.ids.view(), ids.span());
    ctx.read(routing.weights.view(), weights.span());
    for (const TokenId id : ids.span()) check_id(id, std::ssize(each_));
    ctx(op::Fill{}, y);
    const Batch<B>* batch = ctx.batch();
    if (batch == nullptr || share_adapter(batch->segments())) return add_grouped(ctx, y, x, ids, weights);
    check_shape("the input of experts under several adapters", x, batch->rows(), x.cols());
    for (Index first = 0; const auto& segment : batch->segments()) {
      const LoneStream<B> stream(ctx, segment);
      const auto own = [&](const auto& view) { return view.slice_rows(first, segment.rows); };
      add_grouped(ctx, own(y), own(x), own(ids), own(weights));
      first += segment.rows;
    }
  }

  /// Each chosen expert runs once, on the rows that chose it.
  void add_grouped(Context<B>& ctx, MutableView<B> y, View<B> x, HostView<const TokenId> ids,
                   HostView<const float> weights) const {
    const HostTensor<Index> order = ctx.template host_tensor<Index>(1, ids.size());
    const auto expert_of = [&](Index choice) { return ids.data()[choice]; };
    std::iota(order.data(), order.data() + order.size(), 0);
    std::ranges::sort(order.span(), {}, [&](Index choice) { return std::pair(expert_of(choice), choice); });
    for (std::span<const Index> rest = order.span(); !rest.empty();) {
      const TokenId id = expert_of(rest.front());
      const std::span<const Index> group(rest.begin(), std::ranges::upper_bound(rest, id, {}, expert_of));
      const auto row_of = [&](Index at) { return group[at] / ids.cols(); };
      const Tensor<B> gathered = ctx.tensor(std::ssize(group), x.cols());
      for (Index at = 0; at < gathered.rows(); ++at)
        ctx(op::Copy{}, gathered.slice_rows(at, 1), x.slice_rows(row_of(at), 1));
      const Tensor<B> output = each_[id](ctx, gathered);
      for (Index at = 0; at < output.rows(); ++at) {
        ctx(op::Add{weights.data()[group[at]]}, y.slice_rows(row_of(at), 1), output.slice_rows(at, 1));
      }
      rest = rest.subspan(group.size());
    }
  }

  std::vector<Expert> each_;
  Activation function_;
  std::array<ExpertMaps<B>, 3> maps_;  // Gate, up and down.
  bool mapped_ = true;
};

}  // namespace lamina::detail
