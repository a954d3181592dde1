#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/bench/timing.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/pipelines/detail/tools_job.hpp>
#ifndef __CUDACC__
#include <lamina/bench/cpu_limits.hpp>
#endif

namespace lamina::detail {

/// The samples and figures of one benchmark: the part of Harness that needs no backend.
class BenchRecord {
 public:
  explicit BenchRecord(const tools::BenchOptions& work) : repeats_(work.repeats), wants_profile_(work.profile) {}

  /// Runs `work` once for each repeat, and then through profile().
  void repeat(FunctionRef<void()> work);

  /// Runs `work` only if a profile is wanted. The phases that it times go into the profile, and give no samples.
  void profile(FunctionRef<void()> work);

  /// Adds a sample to a series.
  void record(const std::string& series, double sample);
  double median(const std::string& series) const;

  /// The most that the process's memory grows during `work`; nothing where the system cannot tell.
  std::optional<double> peak_growth(FunctionRef<void()> work);

  /// Figures are shown in the order in which they are added.
  void add(std::string name, double value);

  /// Adds SERIES_ms_median and SERIES_ms_p99.
  void add_latency(const std::string& series);

  /// Adds load_s and peak_bytes.
  void add_load_and_peak();

  /// Adds bandwidth_gb_per_s, and WORK_share_of_bandwidth for work that reads `bytes_per_s`.
  void add_bandwidth(const bench::Limits& limits, const std::string& work, double bytes_per_s);

  const tools::BenchReport& report() const { return report_; }

 protected:
  /// Null outside profile().
  Profile* profile_of(const std::string& phase);

 private:
  Index repeats_;
  bool wants_profile_;
  bool profiling_ = false;
  double earlier_peak_ = 0.0;
  std::map<std::string, std::vector<double>> samples_;
  tools::BenchReport report_;
};

/// Times the phases of any model on one backend.
template <Backend B>
class Harness : public BenchRecord {
 public:
  Harness(const PipelineOptions& options, const tools::BenchOptions& work) : BenchRecord(work), ctx_(options.context) {}

  Context<B>& ctx() { return ctx_; }

  /// The load that load_s reports.
  template <class Model>
  Model load(const WeightSource& source, const auto& config, const LoadOptions& options) {
    std::optional<Model> model;
    record("load", bench::seconds([&] { model.emplace(lamina::load<Model>(source, config, options)); }));
    return std::move(*model);  // NOLINT(bugprone-unchecked-optional-access): the lambda has run
  }

  /// The seconds until the backend has finished `work`, which also go into the series `phase`.
  double time(const std::string& phase, FunctionRef<void()> work) {
    const Profiler<B> profiler(ctx_, profile_of(phase));
    ctx_.synchronize();
    const double seconds = bench::seconds([&] {
      work();
      ctx_.synchronize();
    });
    record(phase, seconds);
    return seconds;
  }

  /// It takes much memory, so it comes after add_load_and_peak().
  bench::Limits limits() { return bench::measure_limits(ctx_); }

 private:
  Context<B> ctx_;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/detail/harness.ipp>
#endif
