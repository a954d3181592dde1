// `embed`: lines of text in, a JSON array for each out.
#include <array>
#include <charconv>

#include <lamina/pipelines/embed.hpp>
#include <lamina/pipelines/plain_text.hpp>

#include "common.hpp"
#include "input.hpp"

namespace lamina::cli {
namespace {

/// Each value has the fewest digits that give the same float back.
std::string json_array(const std::vector<float>& values) {
  std::string text;
  for (const float value : values) {
    std::array<char, 32> digits{};
    text.append(text.empty() ? "[" : ",").append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }
  return text += "]\n";
}

class Embed : public Command {
  void declare(Flags& flags) override { common_.declare(flags); }

  int run() override {
    const auto [folder, options] = common_.locate_model(EmbedPipeline::check);
    EmbedPipeline model(common_.families(), folder, options);
    constexpr std::size_t printed_at_once = 256;
    std::vector<std::string> lines;
    const auto print_vectors = [&] {
      for (const std::vector<float>& vector : model.embed(lines)) print(json_array(vector));
      lines.clear();
    };
    for (InputLines input; const std::optional<std::string> line = input.next();) {
      lines.push_back(plain_text(*line + '\n', "standard input"));
      lines.back().pop_back();
      if (lines.size() == printed_at_once) print_vectors();
    }
    print_vectors();
    return 0;
  }

  Common common_;
};

const bool kEmbedAdded = add_command<Embed>("embed", "Print a vector for each line of standard input");

}  // namespace
}  // namespace lamina::cli
