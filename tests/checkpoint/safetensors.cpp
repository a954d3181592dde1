#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

std::string safetensors_bytes(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), 8) + header + std::string(data_bytes, '\0');
}

std::string header_entry(const char* key, const char* dtype, const char* shape, const char* offsets) {
  return detail::concat('"', key, R"(":{"dtype":")", dtype, R"(","shape":)", shape, R"(,"data_offsets":)", offsets,
                        '}');
}

void check_refused_file(const std::string& content, std::initializer_list<std::string_view> words) {
  const TempFolder folder;
  write_file(folder / "bad.safetensors", content);
  check_error<FileError>([&] { read_safetensors(folder / "bad.safetensors"); }, words);
  check_error<FileError>([&] { read_safetensors(folder / "bad.safetensors"); }, {"bad.safetensors"});
}

TensorFile one_tensor(const std::string& key, float value) { return {{{key, StoredTensor({1}, std::vector{value})}}}; }

}  // namespace

TEST_CASE("tensors and metadata survive a round trip, aligned") {
  const TempFolder folder;
  ThreadPool threads(1);
  const TensorFile written{{{"a \"half\"", detail::invent(0, "", {DType::f16, {3}}, {}, threads)},
                            {"b", StoredTensor({}, std::vector<std::int32_t>{-7})},
                            {"c", StoredTensor({2, 1}, std::vector<std::int64_t>{Index{1} << 40, -1})},
                            {"empty", StoredTensor({0, 4}, std::vector<float>{})}},
                           {{"format", "pt"}}};
  write_safetensors(folder / "file", written);
  const TensorFile read = read_safetensors(folder / "file");
  CHECK(read.metadata == written.metadata);
  REQUIRE(read.tensors.size() == 4);
  for (const auto& [key, tensor] : written.tensors) {
    CHECK(read.tensors.at(key).info() == tensor.info());
    CHECK(std::ranges::equal(read.tensors.at(key).bytes(), tensor.bytes()));
    CHECK(read.tensors.at(key).aligned().bytes().data() == read.tensors.at(key).bytes().data());
  }
  CHECK(read.tensors.at("b").integers() == std::vector<std::int64_t>{-7});
}

TEST_CASE("unusual but valid headers are read") {
  const TempFolder folder;
  for (const std::string& header : {std::string("{}"), std::string(" \n{\"__metadata__\":null}\t ")}) {
    write_file(folder / "file", safetensors_bytes(header, 0));
    CHECK(read_safetensors(folder / "file").tensors.empty());
  }
  write_file(folder / "file", safetensors_bytes("{" + header_entry("z", "F4", "[2]", "[0,1]") + "," +
                                                    header_entry("a", "F32", "[]", "[1,5]") + "}",
                                                5));
  CHECK(read_safetensors(folder / "file").tensors.at("a").floats() == std::vector{0.0F});
}

TEST_CASE("a damaged file is refused with its cause") {
  const std::string a = header_entry("a", "F32", "[2]", "[0,8]");
  check_refused_file("", {"empty"});
  check_refused_file("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", {"git lfs pull"});
  check_refused_file("<?xml version=\"1.0\"?><Error>AccessDenied</Error>", {"<?xml", "error page"});
  check_refused_file(safetensors_bytes("{" + a + "}", 8).substr(0, 20), {"cut off"});
  check_refused_file(safetensors_bytes("{" + a + "}", 7), {"has 69 bytes", "describes 70", "cut off"});
  check_refused_file(safetensors_bytes("{" + a + "}", 9), {"appended"});
  check_refused_file(safetensors_bytes("{" + a + "," + a + "}", 8), {"key a appears twice"});
  check_refused_file(safetensors_bytes("{" + a + "," + header_entry("b", "F32", "[2]", "[4,12]") + "}", 12),
                     {"b starts", "overlap"});
  check_refused_file(safetensors_bytes("{" + header_entry("a", "F32", "[1]", "[4,8]") + "}", 8), {"hole"});
  check_refused_file(safetensors_bytes("{" + header_entry("a", "F33", "[2]", "[0,8]") + "}", 8), {"F33"});
  check_refused_file(safetensors_bytes("{" + header_entry("a", "F32", "[3]", "[0,8]") + "}", 8), {"[3]", "8 bytes"});
  check_refused_file(safetensors_bytes("{" + header_entry("a", "F32", "[-2]", "[0,8]") + "}", 8), {"shape"});
  check_refused_file(safetensors_bytes("{" + header_entry("a", "U8", "[4294967296,4294967296]", "[0,0]") + "}", 0),
                     {"too large"});
  check_refused_file(safetensors_bytes(R"({"__metadata__":{"a":1}})", 0), {"strings"});
  check_refused_file(safetensors_bytes("{\"\xFF\":1}", 0), {"not valid JSON"});
  check_refused_file(safetensors_bytes(std::string(100000, '['), 0), {"deeper"});
}

TEST_CASE("a file with random damage is read or refused, and nothing worse") {
  const auto read = [](const std::string& file) {
    const auto bytes = std::as_bytes(std::span(file));
    for (const auto& [key, tensor] : parse_safetensors(bytes).tensors) {
      REQUIRE(std::ranges::search(bytes, tensor.bytes()).size() == tensor.bytes().size());
    }
  };
  check_random_damage<FileError>(read_file(golden("qwen3") / "expected.safetensors"), 2000, read, 150);
}

TEST_CASE("an index with random damage gives the same tensors or is refused") {
  const TempFolder folder;
  write_safetensors(folder / "one.safetensors", one_tensor("a", 1));
  const std::string clean = R"({"metadata": {"total_size": 4}, "weight_map": {"a": "one.safetensors"}})";
  check_random_damage(clean, 500, [&](const std::string& index) {
    write_file(folder / "model.safetensors.index.json", index);
    CHECK(open_checkpoint(folder.path()).tensors.at("a").floats() == std::vector{1.0F});
  });
}

TEST_CASE("a failed write leaves the old file and nothing else") {
  const TempFolder folder;
  write_file(folder / "out", "old");
  check_error<InputError>([&] { write_safetensors(folder / "out", one_tensor("__metadata__", 1)); }, {"__metadata__"});
  CHECK(read_file(folder / "out") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  check_error<FileError>([&] { write_safetensors("/dev/full", one_tensor("a", 1)); }, {"/dev/full", "No space"});
  check_error<FileError>([&] { write_safetensors(folder / "no/such", one_tensor("a", 1)); }, {"no/such"});
}

TEST_CASE("shards follow their index") {
  const TempFolder folder;
  const auto index = [&](const std::string& map) {
    write_file(folder / "model.safetensors.index.json",
               R"({"metadata": {"total_size": 1}, "weight_map": {)" + map + "}}");
    return open_checkpoint(folder.path());
  };
  write_safetensors(folder / "one.safetensors", one_tensor("a", 1));
  write_safetensors(folder / "two.safetensors", one_tensor("b", 2));
  write_safetensors(folder / "stray.safetensors", one_tensor("c", 3));
  check_error<FileError>([&] { open_checkpoint(folder.path()); }, {"model.safetensors.index.json"});
  CHECK(index(R"("a": "one.safetensors", "b": "two.safetensors")").tensors.size() == 2);
  check_error<FileError>([&] { index(R"("a": "x.safetensors", "b": "y.safetensors")"); },
                         {"missing", "x.safetensors y.safetensors"});
  check_error<FileError>([&] { index(R"("a": "two.safetensors")"); }, {"stale", "a in two.safetensors"});
  for (const std::string name : {"../one.safetensors", "/one.safetensors", "one.bin"}) {
    check_error<FileError>([&] { index(R"("a": ")" + name + "\""); }, {"refusing", name});
  }
}

TEST_CASE("aliases come from the metadata") {
  const TempFolder folder;
  const auto with = [&](const StringMap& metadata) {
    write_safetensors(folder / "model.safetensors", {one_tensor("kept", 1).tensors, metadata});
    return open_checkpoint(folder.path()).aliases;
  };
  CHECK(with({{"dropped", "kept"}, {"format", "pt"}}) == StringMap{{"dropped", "kept"}});
  CHECK(with({{"maya3_aliases", R"({"twin": "kept"})"}}) == StringMap{{"twin", "kept"}});
  check_error<FileError>([&] { with({{"maya3_aliases", R"({"kept": "kept"})"}}); }, {"also stored"});
  check_error<FileError>([&] { with({{"maya3_aliases", R"({"twin": "gone"})"}}); }, {"twin", "gone"});

  // In a folder that names its family, the tables of other families are not about its tensors.
  write_file(folder / "config.json", R"({"model_type": "llama"})");
  CHECK(with({{"label_aliases", R"({"cat": "feline"})"}, {"llama_aliases", R"({"twin": "kept"})"}}) ==
        StringMap{{"twin", "kept"}});
  write_file(folder / "maya3_config.json", "{}");
  CHECK(with({{"maya3_aliases", R"({"twin": "kept"})"}}) == StringMap{{"twin", "kept"}});
  check_error<FileError>([&] { with({{"maya3_aliases", "[]"}}); }, {"maya3_aliases is not an object"});
}

TEST_CASE("tensors parsed from bytes keep their own copy") {
  const TempFolder folder;
  write_safetensors(folder / "file", {one_tensor("a", 3).tensors, {{"note", "kept"}}});
  std::string bytes = read_file(folder / "file");
  const TensorFile parsed = parse_safetensors(std::as_bytes(std::span(bytes)));
  std::ranges::fill(bytes, 'x');
  CHECK(parsed.tensors.at("a").floats() == std::vector{3.0F});
  CHECK(parsed.metadata == StringMap{{"note", "kept"}});
  check_error<FileError>([] { parse_safetensors({}, "standard input"); }, {"standard input", "empty"});
}

}  // namespace lamina::test
