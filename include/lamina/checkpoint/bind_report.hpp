#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/stored_tensor.hpp>

namespace lamina {

/// How a model's keys meet a source's.
struct BindReport {
  struct Binding {
    std::string key;
    TensorInfo info;
  };

  std::vector<Binding> bound;  ///< In the order in which the model asks; a tied tensor once.
  std::vector<std::string> missing;
  std::vector<std::string> unused;
  std::map<std::string, std::string> mismatched;  ///< With what was found and expected.

  bool ok() const { return missing.empty() && unused.empty() && mismatched.empty(); }

  /// The faults, with the first few keys of each kind.
  std::string summary() const {
    constexpr std::size_t shown = 8;
    std::string text;
    const auto add = [&](const char* kind, const std::vector<std::string>& keys) {
      if (!keys.empty()) text += detail::concat("\n  ", keys.size(), " ", kind, ":");
      for (std::size_t at = 0; at < std::min(shown, keys.size()); ++at) text += "\n    " + keys[at];
      if (keys.size() > shown) text += detail::concat("\n    and ", keys.size() - shown, " more");
    };
    std::vector<std::string> explained;
    explained.reserve(mismatched.size());
    for (const auto& [key, reason] : mismatched) explained.push_back(detail::concat(key, ": ", reason));
    add("missing", missing);
    add("mismatched", explained);
    add("unused", unused);
    return text;
  }
};

/// A checkpoint does not have the keys and shapes of the model.
class BindError : public Error {
 public:
  BindError(const std::string& origin, BindReport report)
      : Error(origin, ": the weights do not fit the model", report.summary()),
        report_(std::make_shared<const BindReport>(std::move(report))) {}

  const BindReport& report() const { return *report_; }

 private:
  std::shared_ptr<const BindReport> report_;
};

}  // namespace lamina
