#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <lamina/text/detail/jinja/value.hpp>

namespace lamina::text::detail::jinja {

/// The variables of the template, of one turn of a loop, or of one call of a macro. The outer scope must outlive it.
class Scope {
 public:
  explicit Scope(const Scope* outer = nullptr) : outer_(outer) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  void set(std::string_view name, Value value) { variables_.insert_or_assign(std::string(name), std::move(value)); }

  const Value* find(std::string_view name) const {
    const auto found = variables_.find(name);
    return found != variables_.end() ? &found->second : outer_ != nullptr ? outer_->find(name) : nullptr;
  }

  /// Expires with the scope.
  std::weak_ptr<void> lifetime() {
    if (!alive_) alive_ = std::make_shared<bool>();
    return alive_;
  }

 private:
  const Scope* outer_;
  std::map<std::string, Value, std::less<>> variables_;
  std::shared_ptr<void> alive_;
};

}  // namespace lamina::text::detail::jinja
