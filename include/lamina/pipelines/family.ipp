#pragma once

#include <algorithm>
#include <ranges>
#include <set>

#include <lamina/checkpoint/checkpoint.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/family.hpp>

namespace lamina {

LAMINA_BODY Family::Family(std::string name, std::initializer_list<std::string> other_types)
    : name_(std::move(name)), model_types_(other_types) {
  if (name_.empty()) throw InputError("a family needs a name");
  model_types_.push_back(name_);
}

LAMINA_BODY Family::Family(std::string name, Recogniser recognises) : Family(std::move(name)) {
  if (!recognises) throw InputError("the recogniser of the family ", name_, " is empty");
  recognises_ = std::move(recognises);
  model_types_.clear();
}

LAMINA_BODY Families::Families(std::initializer_list<Family> families) {
  for (const Family& family : families) add(family);
}

LAMINA_BODY Families& Families::add(Family family) {
  std::erase_if(families_, [&](const Family& earlier) { return earlier.name() == family.name(); });
  families_.push_back(std::move(family));
  return *this;
}

LAMINA_BODY Families& Families::add(const Families& others) {
  for (Family& family : std::vector(others.families_)) add(std::move(family));
  return *this;
}

LAMINA_BODY const Family& Families::family_of(const std::filesystem::path& folder) const {
  detail::check_folder(folder);
  const ConfigFile config = ConfigFile::read_optional(folder / "config.json");
  for (const Family& family : families_ | std::views::reverse) {
    if (family.recognises_ && family.recognises_(folder, config)) return family;
  }
  const auto type = config.get<std::string>("model_type", "");
  for (const Family& family : families_ | std::views::reverse) {
    if (std::ranges::count(family.model_types_, type) != 0) return family;
  }
  std::string known = names([](const Family& /*any*/) { return true; });
  for (const Family& family : families_) {
    for (const std::string& other : family.model_types_) {
      if (other != family.name()) known += detail::concat("; ", other, " runs as ", family.name());
    }
  }
  // Read again, so that a missing file is the error if that is the cause.
  ConfigFile::read(folder / "config.json")
      .refuse("model_type",
              known.empty() ? "this program knows no family" : "this program knows the families " + known);
}

LAMINA_BODY const Family& Families::family_offering(const std::filesystem::path& folder, Filter offers,
                                                    std::string_view kind) const {
  const Family& family = family_of(folder);
  if (offers(family)) return family;
  const std::string others = names(offers);
  throw InputError(folder, ": ", family.name(), " is not ", kind, others.empty() ? "" : "; these are: ", others);
}

LAMINA_BODY std::string Families::names(Filter wanted) const {
  std::set<std::string_view> sorted;
  for (const Family& family : families_) {
    if (wanted(family)) sorted.insert(family.name());
  }
  std::string list;
  for (const std::string_view name : sorted) list += detail::concat(list.empty() ? "" : ", ", name);
  return list;
}

}  // namespace lamina
