#include <chrono>
#include <limits>
#include <map>
#include <utility>

#include "common.hpp"
#ifdef LAMINA_WITH_HUB
#include <lamina/hub/resolve.hpp>
#endif

namespace lamina::cli {
namespace {

using FamilyGroups = std::vector<Families (*)()>;

WeightFormat format_named(const std::string& name) {
  const std::map<std::string, WeightFormat> formats{{"stored", WeightFormat::stored},
                                                    {"bf16", WeightFormat::bf16},
                                                    {"int8", WeightFormat::int8},
                                                    {"int4", WeightFormat::int4}};
  if (!formats.contains(name)) throw UsageError("--weights-for takes PATTERN=stored|bf16|int8|int4, not " + name);
  return formats.at(name);
}

}  // namespace

void ModelArgument::declare(Flags& flags, const std::string& help) {
  flags.text("model", model, help);
  flags.text("--revision", revision, "The branch, tag or full commit hash of a model on the hub; main by default");
}

std::filesystem::path ModelArgument::folder(Fetch what, const FolderCheck& check) const {
  if (!revision.empty() && is_present(model)) {
    throw UsageError("--revision is for a hub name, and " + model + " is a local path");
  }
  return resolve(model, what, check, revision);
}

void Common::declare_loading(Flags& flags) {
  ModelArgument::declare(flags, "A folder, or a hub name such as org/model");
  flags.choice("--weights", weights, {"stored", "bf16", "int8", "int4"}, "How to hold dense weights");
  flags.texts("--weights-for", weight_rules,
              "PATTERN=FORMAT, for the keys that match a shell pattern; may be repeated");
  flags.text("--adapter", adapter, "A PEFT LoRA folder or hub name");
  flags.whole("--threads", threads, {1, ThreadPool::kMaxThreads}, "By default, all that the process may use");
}

void Common::declare(Flags& flags) {
  declare_loading(flags);
  flags.choice("--backend", backend, {"cpu", "reference", "cuda"}, "Where to compute");
  flags.choice("--precision", precision, {"fast", "exact"}, "exact keeps activations and caches in float32");
  flags.choice("--cache", cache, {"floats", "int8"},
               "How to keep keys and values; int8 halves what fast precision takes");
  flags.whole("--seed", seed, {0, std::numeric_limits<Index>::max()}, "For sampling and random weights");
  flags.whole("--context", context, {1, Index{1} << 24},
              "The most positions; 4096, or the model's limit if that is less");
}

LocatedModel Common::locate_model(void (*check)(const Families&, const std::filesystem::path&)) const {
  const Families known = families();
  const FolderCheck is_supported = [&](const std::filesystem::path& configs) { check(known, configs); };
  const std::filesystem::path named = folder(Fetch::model, is_supported);
  PipelineOptions options = pipeline_options();
  // The check is for an adapter's base, and not for what the model itself names later, such as a codec.
  const auto unchecked = std::exchange(options.resolve, [&](std::string_view name, Fetch what) {
    return resolve(std::string(name), what, is_supported);
  });
  LocatedModel located = locate(named, options);
  located.options.resolve = unchecked;
  for (const auto& used : {located.folder, located.options.load.adapter}) outputs.spare_model(used);
  return located;
}

PipelineOptions Common::pipeline_options() const {
  const auto thread_count = static_cast<int>(threads.value_or(0));
  if (thread_count > 2 * available_threads()) {
    show_notice(concat("--threads ", thread_count, " is far more than the ", available_threads(),
                       " processors that this process may use, and will be slow"));
  }
  PipelineOptions options{
      .load = {.weights = format_named(weights),
               .threads = thread_count,
               .progress = progress_bar("loading"),
               .notice = show_notice},
      .context = {precision == "exact" ? Precision::exact : Precision::fast, thread_count,
                  cache == "int8" ? CacheFormat::int8 : CacheFormat::floats},
      .capacity = context,
      .resolve = [](std::string_view name, hub::Files files) { return resolve(std::string(name), files); }};
  for (const std::string& rule : weight_rules) {
    const std::size_t equals = rule.rfind('=');
    if (equals == std::string::npos) throw UsageError("--weights-for takes PATTERN=FORMAT, not " + rule);
    options.load.weight_rules.push_back({rule.substr(0, equals), format_named(rule.substr(equals + 1))});
  }
  if (!adapter.empty()) options.load.adapter = resolve(adapter, Fetch::adapter);
  return options;
}

Families Common::families() const {
  const auto groups = registry<FamilyGroups>().find(backend);
  if (groups == registry<FamilyGroups>().end()) {
    throw ResourceError("this program was built without the ", backend, " backend; use the preset \"cuda\"");
  }
  Families all;
  for (const auto make : groups->second) all.add(make());
  return all;
}

std::uint64_t Common::seed_or_fresh() const {
  return seed.value_or(std::chrono::system_clock::now().time_since_epoch().count());
}

std::filesystem::path resolve(const std::string& folder_or_name, [[maybe_unused]] Fetch what,
                              [[maybe_unused]] const FolderCheck& check, [[maybe_unused]] const std::string& revision) {
#ifdef LAMINA_WITH_HUB
  hub::Options options{.files = what, .progress = progress_bar("downloading"), .notice = show_notice, .check = check};
  if (!revision.empty()) options.revision = revision;
  return hub::resolve(folder_or_name, options);
#else
  if (!is_present(folder_or_name))
    throw FileError(folder_or_name, ": no such folder, and this build has no hub client");
  return folder_or_name;
#endif
}

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

bool add_families(const char* backend, Families (*make)()) noexcept {
  registry<FamilyGroups>()[backend].push_back(make);
  return true;
}

}  // namespace lamina::cli
