#pragma once

#include <algorithm>
#include <utility>

#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {

LAMINA_BODY std::string BindReport::summary() const {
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

LAMINA_BODY BindError::BindError(const std::string& origin, BindReport report)
    : Error(origin, ": the weights do not fit the model", report.summary()),
      report_(std::make_shared<const BindReport>(std::move(report))) {}

}  // namespace lamina
