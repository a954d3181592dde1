#include <lamina/checkpoint/detail/weight_file_names.hpp>
#include <lamina/checkpoint/detail/wrapper_keys.hpp>
#include <lamina/checkpoint/pytorch.hpp>

#include "support/damage.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace lamina::test {

TEST_CASE("files that torch.save wrote give the tensors that safetensors stores") {
  const TensorMap expected = read_safetensors(fixture("pytorch/expected.safetensors")).tensors;
  for (const std::string name : {"archive.bin", "trainer.ckpt", "stream.bin"}) {
    const TensorMap tensors = read_pytorch(fixture("pytorch/" + name)).tensors;
    std::size_t compared = 0;
    for (const auto& [key, want] : expected) {
      if (name == "stream.bin" && key.starts_with("new.")) continue;
      const std::string where = detail::concat(name, ": ", key);
      INFO(where);
      CHECK(tensors.at(key).info() == want.info());
      CHECK(std::ranges::equal(tensors.at(key).bytes(), want.bytes()));
      ++compared;
    }
    CHECK(tensors.size() == compared);
    // Row-major views of one storage are not copied.
    CHECK(tensors.at("tied").bytes().data() == tensors.at("block").bytes().data());
    CHECK(tensors.at("offset").bytes().data() == tensors.at("block").slice(1, 1).bytes().data());
  }
}

TEST_CASE("a PyTorch file that is cut off is refused, and one with random damage is read or refused") {
  const auto parse = [](std::string_view content) { detail::parse_pytorch(content, nullptr, "damaged"); };
  for (const char* name : {"pytorch/archive.bin", "pytorch/stream.bin"}) {
    const std::string clean = read_file(fixture(name));
    for (std::size_t size = 4; size < clean.size(); size += 97) {
      check_error<FileError>([&] { parse(clean.substr(0, size)); }, {"damaged", "cut off"});
    }
    check_random_damage<FileError>(clean, 300, parse);
  }
}

TEST_CASE("weight files are tried in transformers' order, and a quantiser's names after the usual ones") {
  CHECK(std::ranges::equal(detail::weight_file_names(), detail::kWeightFiles));
  CHECK(detail::weight_file_names({"q"}) ==
        std::vector<std::string>{"model.safetensors", "model.safetensors.index.json", "q.safetensors",
                                 "q.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json",
                                 "q.bin", "q.bin.index.json"});
}

TEST_CASE("wrappers leave a key, and the model's own names stay") {
  CHECK(detail::without_wrappers("module._orig_mod.module.a._orig_mod.weight") == "a.weight");
  CHECK(detail::without_wrappers("module.base_model._orig_mod.model.module.a.weight") == "base_model.model.a.weight");
  for (const std::string key : {"", "module", "a.module.weight", "modules.0", "my_orig_mod.weight"}) {
    CHECK(detail::without_wrappers(key) == key);
  }
}

}  // namespace lamina::test
