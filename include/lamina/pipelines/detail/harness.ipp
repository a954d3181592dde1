#pragma once

#include <algorithm>
#include <fstream>

#include <sys/resource.h>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/harness.hpp>

namespace lamina::detail {

/// The most memory that the process has held so far.
inline double peak_process_bytes() {
  // Linux's ru_maxrss also counts what the parent held when it forked.
  std::ifstream status("/proc/self/status");
  double kilobytes = 0.0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kilobytes) return kilobytes * 1024;
  }
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss);
}

LAMINA_BODY void BenchRecord::repeat(FunctionRef<void()> work) {
  for (Index round = 0; round < repeats_; ++round) work();
  profile(work);
}

LAMINA_BODY void BenchRecord::profile(FunctionRef<void()> work) {
  if (!wants_profile_) return;
  profiling_ = true;
  work();
  profiling_ = false;
}

LAMINA_BODY Profile* BenchRecord::profile_of(const std::string& phase) {
  return profiling_ ? &report_.profiles[phase] : nullptr;
}

LAMINA_BODY void BenchRecord::record(const std::string& series, double sample) {
  if (!profiling_) samples_[series].push_back(sample);
}

LAMINA_BODY double BenchRecord::median(const std::string& series) const {
  return bench::quantile(samples_.at(series), 0.5);
}

LAMINA_BODY std::optional<double> BenchRecord::peak_growth(FunctionRef<void()> work) {
  earlier_peak_ = std::max(earlier_peak_, peak_process_bytes());
  // Where Linux allows it, this lowers the peak to what the process holds now.
  const bool lowered = static_cast<bool>(std::ofstream("/proc/self/clear_refs") << '5' << std::flush);
  const double before = peak_process_bytes();
  work();
  return lowered ? std::optional(peak_process_bytes() - before) : std::nullopt;
}

LAMINA_BODY void BenchRecord::add(std::string name, double value) {
  report_.figures.emplace_back(std::move(name), value);
}

LAMINA_BODY void BenchRecord::add_latency(const std::string& series) {
  add(series + "_ms_median", 1e3 * median(series));
  add(series + "_ms_p99", 1e3 * bench::quantile(samples_.at(series), 0.99));
}

LAMINA_BODY void BenchRecord::add_load_and_peak() {
  add("load_s", median("load"));
  add("peak_bytes", std::max(earlier_peak_, peak_process_bytes()));
}

LAMINA_BODY void BenchRecord::add_bandwidth(const bench::Limits& limits, const std::string& work, double bytes_per_s) {
  add("bandwidth_gb_per_s", limits.bytes_per_s / 1e9);
  add(work + "_share_of_bandwidth", bytes_per_s / limits.bytes_per_s);
}

}  // namespace lamina::detail
