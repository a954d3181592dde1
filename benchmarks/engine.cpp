// Times the engine and speculation at int4, each beside its baseline in the same run:
//   bench_engine LLAMA_FOLDER [SMALLER_LLAMA_FOLDER]
// With a second folder, it times only that model's drafts.
// A folder needs trained weights and a chat template, as speculation depends on what the model says.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include <lamina/generate/engine.hpp>
#include <lamina/generate/model_drafter.hpp>
#include <lamina/lamina.hpp>
#include <lamina/models/llama.hpp>
#include <lamina/text/chat.hpp>

namespace {

using namespace lamina;
using Ids = std::vector<TokenId>;
using Clock = std::chrono::steady_clock;

constexpr int kRounds = 11;
constexpr Index kStreams = 16;
constexpr Index kPromptTokens = 32;
constexpr Index kNewTokens = 128;

constexpr const char* kText =
    "The harbour office opens at seven in the morning, when the first boats come back with their catch. Each skipper "
    "reports the wieght of the fish, the place where they were caught, and the number of people on board. The clerk "
    "writes all of it in a large green book, which is sent to the capital at the end of every month. In winter the "
    "office closes early, becuase the road along the cliff is dangerous after dark. Visitors who want to see the old "
    "lighthouse must ask for the key at the counter, leave their name and address, and bring it back before four "
    "o'clock. Dogs are welcome on the pier, but they have to stay on a lead near the market hall.";

double seconds(auto work) {
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Prints the median and the range of what `round` returns.
void report(const std::string& what, auto round) {
  std::vector<double> figures(kRounds);
  std::ranges::generate(figures, round);
  std::ranges::sort(figures);
  std::printf("%-66s %.3f (%.3f to %.3f)\n", what.c_str(), figures[kRounds / 2], figures.front(), figures.back());
}

class Bench {
 public:
  explicit Bench(const std::filesystem::path& folder)
      : model_(load<Llama<Cpu>>(folder, {.weights = WeightFormat::int4})),
        chat_(text::Chat::recognise(folder, text::Tokenizer(folder))) {}

  /// The engine's tokens a second over the bare loop's. Requests arrive at random within the first `spread` of the bare
  /// loop's time.
  double batching(double spread) {
    std::vector<Ids> prompts(kStreams);
    for (Ids& prompt : prompts) prompt = random_ids(kPromptTokens);
    const double bare = seconds([&] { bare_loop(prompts); });
    std::vector<double> arrivals(kStreams);
    for (double& at : arrivals) at = std::uniform_real_distribution(0.0, spread * bare)(random_);
    std::ranges::sort(arrivals);
    Engine engine(ctx_, model_);
    return bare / seconds([&] {
             const Clock::time_point start = Clock::now();
             std::vector<std::jthread> clients;
             for (Index at = 0; at < kStreams; ++at) {
               clients.emplace_back([&, at] {
                 std::this_thread::sleep_until(start + std::chrono::duration<double>(arrivals[at] - arrivals[0]));
                 engine.submit(prompts[at], {.max_tokens = kNewTokens}).wait([](const Piece& /*piece*/) {});
               });
             }
           });
  }

  /// The second request's time to its first token over the first's.
  double shared_prefix() {
    Engine engine(ctx_, model_);
    Ids prompt = random_ids(1016);
    const auto first_token = [&] { return seconds([&] { engine.submit(prompt, {.max_tokens = 1}).wait(); }); };
    const double cold = first_token();
    std::ranges::copy(random_ids(16), prompt.begin() + 1000);
    return first_token() / cold;
  }

  /// Tokens a second with drafts over those without, once the model has read the prompt.
  double speculation(const std::string& question, float temperature, GenerateOptions options) {
    const Ids prompt = chat_.encode(std::vector{text::Message{text::Role::user, question}});
    const SamplingOptions sampling{.temperature = temperature, .top_k = 50, .seed = random_()};
    options.max_tokens = 200;
    options.stop_ids = chat_.stop_ids();
    const auto rate = [&](const GenerateOptions& chosen) {
      auto state = model_.make_state(ctx_);
      const Tensor<Cpu> logits = model_(ctx_, prompt, state);
      Generator generator(ctx_, model_, state, sampling);
      generator.remember(prompt);
      const double time = seconds([&] { last_ = generate(generator, logits.view(), chosen); });
      return static_cast<double>(last_.tokens.size()) / time;
    };
    const double plain = rate({.max_tokens = options.max_tokens, .stop_ids = options.stop_ids});
    return rate(options) / plain;
  }

  /// `drafting` gives the options of a round.
  void report_speculation(const std::string& drafts, auto drafting) {
    const std::string text = kText;
    for (const auto& [task, question, temperature] : std::vector<std::tuple<std::string, std::string, float>>{
             {"a text to repeat", "Repeat this text exactly:\n\n" + text, 0.0F},
             {"a text to rewrite", "Rewrite this text, and correct its spelling mistakes:\n\n" + text, 0.0F},
             {"a story at temperature 0.8", "Write a long story about a lighthouse keeper.", 0.8F}}) {
      report(std::string(drafts).append(" on ").append(task).append(", over none"),
             [&, asked = question, heat = temperature] { return speculation(asked, heat, drafting()); });
      std::printf("  in the last round, %ld of %ld drafted tokens were right, in an answer of %zu\n",
                  static_cast<long>(last_.accepted_tokens), static_cast<long>(last_.drafted_tokens),
                  last_.tokens.size());
    }
  }

  void report_drafts_of(const std::filesystem::path& folder) {
    const auto smaller = load<Llama<Cpu>>(folder, {.weights = WeightFormat::int4});
    const auto size = [](const Llama<Cpu>& model) {
      return static_cast<float>(std::ssize(model.config().blocks) * model.config().width * model.config().width);
    };
    report_speculation("a model's drafts", [&] {
      return GenerateOptions{.drafter = ModelDrafter(ctx_, smaller),
                             .draft_cost = GenerateOptions().draft_cost + size(smaller) / size(model_)};
    });
  }

 private:
  Ids random_ids(Index count) {
    Ids ids(count);
    for (TokenId& id : ids) id = static_cast<TokenId>(random_() % model_.vocab_size());
    return ids;
  }

  /// All the prompts in one step, and then greedy steps of all the streams.
  void bare_loop(const std::vector<Ids>& prompts) {
    std::vector states(kStreams,
                       model_.make_state(ctx_, {.capacity = kPromptTokens + kNewTokens, .preallocate = true}));
    std::vector<Segment<State<Cpu>>> segments;
    Ids ids;
    for (Index at = 0; at < kStreams; ++at) {
      segments.push_back({&states[at], kPromptTokens});
      ids.insert(ids.end(), prompts[at].begin(), prompts[at].end());
    }
    const Tensor<Cpu, TokenId> chosen = ctx_.tensor<TokenId>(kStreams, 1);
    for (Index step = 0; step < kNewTokens; ++step) {
      ctx_(op::ArgMax{}, chosen, model_(ctx_, ids, segments));
      ids = ctx_.download(chosen);
      for (auto& segment : segments) segment.rows = 1;
    }
  }

  Llama<Cpu> model_;
  text::Chat chat_;
  Context<Cpu> ctx_;
  std::mt19937_64 random_{1};  // NOLINT(cert-*): a run can be repeated.
  Generation last_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) throw InputError("usage: bench_engine LLAMA_FOLDER [SMALLER_LLAMA_FOLDER]");
  Bench bench(argv[1]);
  if (argc == 3) return bench.report_drafts_of(argv[2]), 0;
  report("16 requests at once, over a bare loop", [&] { return bench.batching(0.0); });
  report("16 requests within a tenth of its time, over a bare loop", [&] { return bench.batching(0.1); });
  report("time to start after a shared prefix of 1000, over the first's", [&] { return bench.shared_prefix(); });
  bench.report_speculation("n-gram drafts", [] { return GenerateOptions{.drafter = draft_from_ngrams}; });
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
