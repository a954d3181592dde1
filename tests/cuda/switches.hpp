#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

// The environment's switches for the CUDA backend, as tests see them.
namespace lamina::test {

/// Decorates a case or a suite that cannot hold without graphs.
inline doctest::skip needs_graphs() {
  static const bool off = [] {
    const char* value = std::getenv("LAMINA_CUDA_GRAPHS");
    if (value == nullptr || std::string_view(value) != "0") return false;
    std::puts("skipped: the cases that need graphs, as LAMINA_CUDA_GRAPHS is 0");
    return true;
  }();
  return {off};
}

/// Sets a variable of the environment for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    ::setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace lamina::test
