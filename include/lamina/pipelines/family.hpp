#pragma once

#include <any>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/core/function_ref.hpp>

namespace lamina {

/// A kind of checkpoint on one backend: how to tell its folders, and the jobs that pipelines can open on them.
///
/// A job is any copyable struct, usually of functions that load a model. Its `kKind` is its own, and ends the sentence
/// "X is not ...", as "a text model" does.
class Family {
 public:
  /// `config` is the folder's config.json, and is empty if there is none.
  using Recogniser = std::function<bool(const std::filesystem::path& folder, const ConfigFile& config)>;

  /// Reads the configs that a job of this kind would read, and no other file, and throws what the job would throw.
  using ConfigCheck = std::function<void(const std::filesystem::path& folder, std::string_view kind)>;

  /// For the folders whose `model_type` is `name` or one of `other_types`.
  explicit Family(std::string name, std::initializer_list<std::string> other_types = {});

  /// For folders that `model_type` does not tell apart.
  Family(std::string name, Recogniser recognises);

  const std::string& name() const { return name_; }

  /// Offers a job, in place of any earlier one of its type.
  template <class Job>
  Family& add(Job job) {
    jobs_.emplace(jobs_.begin(), Job::kKind, std::move(job));
    return *this;
  }

  /// Lets Families::check() refuse a config that the family cannot run. It replaces any earlier check.
  Family& check_with(ConfigCheck check) {
    check_ = std::move(check);
    return *this;
  }

  /// Null if the family does not offer the job.
  template <class Job>
  const Job* find() const {
    for (const auto& [kind, job] : jobs_) {
      // A job that was added under -fno-rtti has no type to compare, so only one of the same kind is asked for it.
      if (kind != Job::kKind) continue;
      if (const auto* found = std::any_cast<Job>(&job)) return found;
    }
    return nullptr;
  }

 private:
  friend class Families;

  std::string name_;
  std::vector<std::string> model_types_;
  Recogniser recognises_;
  ConfigCheck check_;
  std::vector<std::pair<std::string, std::any>> jobs_;
};

/// The families that a program knows, on the backend that it has chosen. A pipeline needs them only while it opens.
class Families {
 public:
  Families() = default;
  Families(std::initializer_list<Family> families);

  /// Replaces any family of the same name whole, with its other types and its jobs.
  Families& add(Family family);
  Families& add(const Families& others);

  /// In the order in which they were added.
  const std::vector<Family>& all() const { return families_; }

  /// The family of a folder, by its config alone. Families with a recogniser are asked before those that go by
  /// `model_type`, and later ones before earlier ones. If none fits, a ConfigError names the type and the families.
  const Family& family_of(const std::filesystem::path& folder) const;

  /// The job of a folder's family. If the family lacks it, an InputError names the family and those that have it.
  template <class Job>
  const Job& job_for(const std::filesystem::path& folder) const {
    const auto offers = [](const Family& family) { return family.find<Job>() != nullptr; };
    return *family_offering(folder, offers, Job::kKind).template find<Job>();
  }

  /// Throws what job_for() would, or what the family's check finds in the configs. It needs no weights.
  template <class Job>
  void check(const std::filesystem::path& folder) const {
    job_for<Job>(folder);
    if (const Family& family = family_of(folder); family.check_) family.check_(folder, Job::kKind);
  }

 private:
  using Filter = FunctionRef<bool(const Family&)>;

  const Family& family_offering(const std::filesystem::path& folder, Filter offers, std::string_view kind) const;
  std::string names(Filter wanted) const;

  std::vector<Family> families_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/family.ipp>
#endif
