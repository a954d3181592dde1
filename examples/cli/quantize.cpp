// `quantize`: saves a model as --weights holds it, so that it starts at once.
#include <lamina/pipelines/tools.hpp>

#include "common.hpp"

namespace lamina::cli {
namespace {

class Quantize : public Command {
  void declare(Flags& flags) override {
    common_.declare_loading(flags);
    flags.text("-o,--output", output_, "The folder to write, which must be new or empty", true);
  }

  int run() override {
    if (common_.weights == "stored" && common_.weight_rules.empty())
      throw UsageError("quantize needs a format: --weights int4, int8 or bf16");
    if (output_ == "-") throw UsageError("quantize writes a folder, which cannot go to standard output");
    auto [folder, options] = common_.locate_model(tools::check);
    options.load.progress = progress_bar("quantising");
    tools::quantize(common_.families(), folder, output_, options);
    return 0;
  }

  Common common_;
  std::string output_;
};

const bool kQuantizeAdded = add_command<Quantize>("quantize", "Save a model quantised, so that it starts at once");

}  // namespace
}  // namespace lamina::cli
