#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include <lamina/backends/cuda/detail/choice.hpp>
#include <lamina/backends/cuda/elementwise.hpp>

// A row that fits the registers of a block takes one kernel. A longer one is cut into chunks, a block for each:
// survey_kernel finds the best of each piece of a chunk, shortlist_kernel lists the ids that may survive the cuts, and
// one block draws among those.
namespace lamina {
namespace detail::gpu {

inline constexpr int kMostHeld = 1024 * HeldLogits::kRun;
inline constexpr int kChunkThreads = 256;
inline constexpr int kChunk = kChunkThreads * HeldLogits::kRun;

template <class = void>
__global__ void __launch_bounds__(1024) arg_max_kernel(Rows<TokenId> ids, Rows<const float> x, int cols) {
  await_earlier_kernels();
  const Ranked best = best_of(HeldLogits(x[blockIdx.x], 0, cols));
  if (thread_index() == 0) *ids[blockIdx.x] = best.id;
}

struct SampleJob {
  DrawRule rule;
  Rows<TokenId> ids;
  Rows<const float> logits;
  Rows<const float> uniform;
};

template <class = void>
__global__ void __launch_bounds__(1024) sample_kernel(SampleJob job) {
  __shared__ Histograms histograms;
  await_earlier_kernels();
  const Passing goal{*job.uniform[blockIdx.x]};
  const HeldLogits logits(job.logits[blockIdx.x], 0, job.rule.cols);
  const Ranked best = best_of(logits);
  if (!best.finite()) {
    if (thread_index() == 0) *job.ids[blockIdx.x] = best.id;
    return;
  }
  Odds odds{job.rule, value_of(best.rank)};
  odds.cut(histograms, logits);
  draw(job.ids[blockIdx.x], histograms, logits, job.rule.cols, odds, goal);
}

struct RowSummary {
  Ranked best;
  int listed;
};

/// Long rows, in chunks and in pieces. A piece is the runs of `piece_lanes` neighbouring lanes.
struct Survey {
  Rows<const float> logits;
  int cols, chunks, piece_lanes, pieces;
  Rows<Ranked> bests;     ///< [rows, pieces]
  RowSummary* summaries;  ///< One for each row.

  // For a grid with a block for each chunk of each row.
  __device__ __forceinline__ int row() const { return block_index() / chunks; }
  __device__ __forceinline__ int chunk() const { return block_index() % chunks; }

  __device__ __forceinline__ HeldLogits hold(int of_row, int of_chunk) const {
    return {logits[of_row], of_chunk * kChunk, min((of_chunk + 1) * kChunk, cols)};
  }
  __device__ __forceinline__ Listed bests_of(int of_row) const { return {bests[of_row], pieces}; }
};

template <class = void>
__global__ void __launch_bounds__(kChunkThreads) survey_kernel(Survey survey) {
  await_earlier_kernels();
  Mass best = own_best_merit(survey.hold(survey.row(), survey.chunk()));
  for (int distance = 1; distance < survey.piece_lanes; distance *= 2) {
    best = max(best, __shfl_xor_sync(kAllLanes, best, distance));
  }
  const int run = survey.chunk() * kChunkThreads + thread_index();
  const int piece = run / survey.piece_lanes;
  if (run % survey.piece_lanes == 0 && piece < survey.pieces)
    survey.bests[survey.row()][piece] = Ranked::with_merit(best);
  if (run == 0) survey.summaries[survey.row()].listed = 0;
}

template <class = void>
__global__ void __launch_bounds__(kChunkThreads) arg_max_join_kernel(Rows<TokenId> ids, Survey survey) {
  await_earlier_kernels();
  const Ranked best = best_of(survey.bests_of(block_index()));
  if (thread_index() == 0) *ids[blockIdx.x] = best.id;
}

struct Shortlists {
  Rows<Ranked> entries;     ///< [rows, cols], in no order; only with top-k or top-p.
  Rows<Mass> chunk_masses;  ///< [rows, chunks]; only without top-k.
};

/// Adds those of a warp's logits that `keep` accepts to a list.
template <class Keep>
__device__ __forceinline__ void append(Ranked* list, int* listed, const HeldLogits& logits, Keep keep) {
  int own = 0;
  logits([&](Ranked item) { own += keep(item) ? 1 : 0; });
  const int end = running_sum_of_lanes(own);
  const int first = lane_index() == kWarp - 1 && end > 0 ? atomicAdd(listed, end) : 0;
  list += __shfl_sync(kAllLanes, first, kWarp - 1) + end - own;
  logits([&](Ranked item) {
    if (keep(item)) *list++ = item;
  });
}

template <class = void>
__global__ void __launch_bounds__(kChunkThreads, 1) shortlist_kernel(DrawRule rule, Survey survey, Shortlists lists) {
  __shared__ Histograms histograms;
  await_earlier_kernels();
  const int row = survey.row();
  const HeldLogits logits = survey.hold(row, survey.chunk());
  const Ranked best = best_of(survey.bests_of(row));
  RowSummary& summary = survey.summaries[row];
  if (survey.chunk() == 0 && thread_index() == 0) summary.best = best;
  if (!best.finite()) return;

  unsigned least = 1;
  if (rule.cuts_k()) {
    // The k-th best of the pieces is no higher than the k-th best of the row.
    if (rule.op.top_k <= survey.pieces) least = rank_of_best(histograms, survey.bests_of(row), rule.op.top_k, 2);
    return append(lists.entries[row], &summary.listed, logits, [&](Ranked item) { return item.rank >= least; });
  }
  Odds odds{rule, value_of(best.rank)};
  if (rule.cuts_p()) {
    // All the ids of a negligible weight together hold less than top-p drops.
    const float negligible = 0.5F * (1.0F - fmaxf(rule.op.top_p, 0.0F)) / static_cast<float>(rule.cols);
    append(lists.entries[row], &summary.listed, logits,
           [&](Ranked item) { return item.rank >= least && odds.weight(item.rank) >= negligible; });
  } else {
    odds.cut_by_min_p();
  }
  Mass mass = 0;
  logits([&](Ranked item) { mass += odds(item); });
  mass = join_block(mass, Sum{});
  if (thread_index() == 0) lists.chunk_masses[row][survey.chunk()] = mass;
}

/// A block for each row. Without top-k and top-p there is no list: it draws a chunk, and then an id within it.
template <class = void>
__global__ void __launch_bounds__(1024) sample_join_kernel(SampleJob job, Survey survey, Shortlists lists) {
  __shared__ Histograms histograms;
  __shared__ TokenId drawn_chunk;
  await_earlier_kernels();
  const int row = block_index();
  const Passing goal{*job.uniform[row]};
  const RowSummary summary = survey.summaries[row];
  if (!summary.best.finite()) {
    if (thread_index() == 0) *job.ids[row] = summary.best.id;
    return;
  }
  Odds odds{job.rule, value_of(summary.best.rank)};
  const auto chunks = [&](auto visit) {
    for (int chunk = thread_index(); chunk < survey.chunks; chunk += thread_count()) visit(Ranked{0, chunk});
  };
  const auto chunk_mass = [&](Ranked chunk) { return lists.chunk_masses[row][chunk.id]; };
  if (job.rule.cuts_k() || job.rule.cuts_p()) {
    Mass whole = 0;
    if (!job.rule.cuts_k()) {
      chunks([&](Ranked chunk) { whole += chunk_mass(chunk); });
      whole = join_block(whole, Sum{});
    }
    const Listed listed{lists.entries[row], summary.listed};
    odds.cut(histograms, listed, whole);
    draw(job.ids[row], histograms, listed, survey.cols, odds, goal);
    return;
  }
  const Mass rest = draw(&drawn_chunk, histograms, chunks, survey.chunks, chunk_mass, goal);
  __syncthreads();
  odds.cut_by_min_p();
  draw(job.ids[row], histograms, survey.hold(row, drawn_chunk), survey.cols, odds,
       [&](Mass /*total*/) { return rest; });
}

inline int choices(Input logits) {
  constexpr Index most = Index{1} << 30;
  if (logits.cols() > most) throw InputError("CUDA chooses among at most ", most, " ids, not ", logits.cols());
  return static_cast<int>(logits.cols());
}

inline Extent holding_threads(Input logits) { return {threads_for(ceil_div(logits.cols(), HeldLogits::kRun), 1024)}; }

/// Surveys long rows, in `least_pieces` pieces or more if there are that many runs, and hands the result to `use`.
void with_survey(Queue& queue, Input logits, Index least_pieces, auto use) {
  const Index runs = ceil_div(choices(logits), HeldLogits::kRun);
  int lanes = kWarp;
  while (lanes > 1 && runs / lanes < least_pieces) lanes /= 2;
  const auto bests = queue.scratch<Ranked>(logits.rows(), ceil_div(runs, lanes));
  const auto summaries = queue.scratch<RowSummary>(logits.rows(), 1);
  const Survey survey{.logits = rows_of(logits),
                      .cols = choices(logits),
                      .chunks = static_cast<int>(ceil_div(runs, kChunkThreads)),
                      .piece_lanes = lanes,
                      .pieces = static_cast<int>(bests.cols()),
                      .bests = rows_of(bests),
                      .summaries = summaries.data()};
  queue.launch_early(survey_kernel<>, {logits.rows() * survey.chunks}, {kChunkThreads}, survey);
  use(survey);
}

struct Marking {
  Rows<float> marks;
  Index cols;
  Rows<const TokenId> ids;

  __device__ void operator()(Index row, Index at) const {
    const TokenId id = ids[row][at];
    if (id >= 0 && id < cols) marks[row][id] = 1.0F;
  }
};

struct RefusingNan {
  Rows<TokenId> ids;
  Rows<const float> x;
  bool or_infinity;

  __device__ void operator()(Index row, Index col) const {
    if (std::isnan(x[row][col]) || (or_infinity && fabsf(x[row][col]) == INFINITY)) atomicExch(ids[row], -1);
  }
};

struct Penalizing : op::Penalize {
  static constexpr int kInputs = 2;
  __device__ float operator()(float x, float mark, float) const {
    return mark == 0.0F ? x : x > 0.0F ? x / penalty : x * penalty;
  }
};

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::ArgMax /*op*/, MutableView<Cuda, TokenId> ids, View<Cuda> x) {
  using namespace detail::gpu;
  if (x.cols() <= kMostHeld) {
    return cuda.launch_early(arg_max_kernel<>, {x.rows()}, holding_threads(x), rows_of(ids), rows_of(x), choices(x));
  }
  with_survey(cuda, x, 1, [&](const Survey& survey) {
    cuda.launch_early(arg_max_join_kernel<>, {x.rows()}, {kChunkThreads}, rows_of(ids), survey);
  });
}

inline void run(Cuda& cuda, const op::Sample& op, MutableView<Cuda, TokenId> ids, View<Cuda> logits,
                View<Cuda> uniform) {
  using namespace detail::gpu;
  const int cols = choices(logits);
  const Index rows = logits.rows();
  // Sums of masses stay below 2^62.
  const DrawRule rule{op, cols, std::ldexp(1.0F, 30 + std::countl_zero(static_cast<std::uint32_t>(cols)))};
  const SampleJob job{rule, rows_of(ids), rows_of(logits), rows_of(uniform)};
  if (cols <= kMostHeld) return cuda.launch_early(sample_kernel<>, {rows}, holding_threads(logits), job);
  // With four pieces for each id that top-k keeps, few of those ids share a piece, and the shortlist is short.
  with_survey(cuda, logits, rule.cuts_k() ? 4 * op.top_k : 1, [&](const Survey& survey) {
    const auto entries = cuda.scratch<Ranked>(rows, rule.cuts_k() || rule.cuts_p() ? cols : 0);
    const auto chunk_masses = cuda.scratch<Mass>(rows, rule.cuts_k() ? 0 : survey.chunks);
    const Shortlists lists{rows_of(entries), rows_of(chunk_masses)};
    cuda.launch_early(shortlist_kernel<>, {rows * survey.chunks}, {kChunkThreads}, rule, survey, lists);
    const bool long_list = rule.cuts_p() && !rule.cuts_k();
    cuda.launch_early(sample_join_kernel<>, {rows}, {long_list ? 1024 : kChunkThreads}, job, survey, lists);
  });
}

inline void run(Cuda& cuda, op::RefuseNan op, MutableView<Cuda, TokenId> ids, View<Cuda> x) {
  using namespace detail::gpu;
  for_each(cuda, x.rows(), x.cols(), RefusingNan{rows_of(ids), rows_of(x), op.or_infinity});
}

inline void run(Cuda& cuda, op::Mark /*op*/, MutableView<Cuda> marks, View<Cuda, TokenId> ids) {
  using namespace detail::gpu;
  for_each(cuda, ids.rows(), ids.cols(), Marking{rows_of(marks), marks.cols(), rows_of(ids)});
}

inline void run(Cuda& cuda, op::Penalize op, MutableView<Cuda> logits, View<Cuda> marks) {
  map(cuda, detail::gpu::Penalizing{op}, logits, logits, marks);
}

}  // namespace lamina
