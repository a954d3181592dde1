#pragma once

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
  /// A key that the model uses, with the dtype and shape of its tensor.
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
  std::string summary() const;
};

/// A checkpoint does not have the keys and shapes of the model.
class BindError : public Error {
 public:
  BindError(const std::string& origin, BindReport report);

  const BindReport& report() const { return *report_; }

 private:
  std::shared_ptr<const BindReport> report_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/bind_report.ipp>
#endif
