#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <utility>

#include <unistd.h>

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

void show_notice(std::string_view line) { note(concat("lamina: ", line)); }

class ProgressBar {
 public:
  explicit ProgressBar(std::string verb) : verb_(std::move(verb)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { end_line(); }

  void show(const Progress& progress) {
    using namespace std::chrono_literals;
    const bool finished = progress.done == progress.total && progress.total != 0;
    if (finished ? !shown_ : Clock::now() - last_ < (terminal_ ? 200ms : 2000ms)) return;
    last_ = Clock::now();
    shown_ = true;
    const double share = progress.total == 0
                             ? 0.0
                             : std::min(1.0, static_cast<double>(progress.done) / static_cast<double>(progress.total));
    std::string bar(static_cast<std::size_t>(share * 24), '#');
    bar.resize(24, '.');
    const std::string_view item =
        progress.item.substr(progress.item.size() - std::min<std::size_t>(progress.item.size(), 34));
    const std::string line = concat(verb_, " [", bar, "] ", fixed(100 * share, 0), "% ", item);
    std::fprintf(stderr, terminal_ ? "\r%s\033[K" : "%s\n", line.c_str());
    if (finished) end_line();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void end_line() {
    if (std::exchange(shown_, false) && terminal_) std::fputc('\n', stderr);
  }

  std::string verb_;
  bool terminal_ = ::isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  Clock::time_point last_ = Clock::now();
};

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
  return located;
}

PipelineOptions Common::pipeline_options() const {
  const auto thread_count = static_cast<int>(threads.value_or(0));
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

void refuse_same_file(const std::string& kept, const std::string& written) {
  std::error_code ignored;
  if (written != "-" && written != "/dev/null" &&
      (kept == written || std::filesystem::equivalent(kept, written, ignored))) {
    throw UsageError(written + " is named twice, so writing it would lose one of the two");
  }
}

ProgressCallback progress_bar(const std::string& verb) {
  return [bar = std::make_shared<ProgressBar>(verb)](const Progress& progress) { bar->show(progress); };
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw FileError("cannot write to standard output: ", std::strerror(errno));
  }
}

void note(std::string_view line) { std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data()); }

std::string explain(const std::exception& error) {
  return concat(error.what(), dynamic_cast<const CapacityError*>(&error) != nullptr ? "; raise --context" : "");
}

std::string read_standard_input() {
  std::string text;
  std::array<char, 65536> block{};
  while (std::feof(stdin) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), stdin));
    if (std::ferror(stdin) != 0) throw FileError("cannot read standard input: ", std::strerror(errno));
  }
  return text;
}

std::string fixed(double value, int digits) {
  std::array<char, 400> text{};
  std::snprintf(text.data(), text.size(), "%.*f", digits, value);
  return text.data();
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
