#include <string>
#include <vector>

#include <lamina/checkpoint/npy.hpp>

#include "support/damage.hpp"
#include "support/errors.hpp"

// test_speak.py reads every dtype as NumPy itself writes it.
namespace lamina::test {
namespace {

using namespace std::string_literals;

std::string npy_file(const std::string& header, const std::string& data) {
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size() % 256) + static_cast<char>(header.size() / 256) +
         header + data;
}

std::string npy_file(const std::string& descr, const std::string& shape, const std::string& data) {
  return npy_file("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }  \n", data);
}

/// From a block of the exact size, in which a sanitizer sees any read past the end.
StoredTensor parse_array(const std::string& file) {
  const std::vector<char> exact(file.begin(), file.end());
  return parse_npy(std::as_bytes(std::span(exact)), "a.npy");
}

TEST_CASE("npy: a column-major array of any rank becomes row-major") {
  std::string data;
  std::vector<double> expected(24);
  for (int at = 0; at < 24; ++at) {
    data += {'\1', static_cast<char>(at)};
    expected[at % 2 * 12 + at / 2 % 3 * 4 + at / 6] = 256 + at;
  }
  const StoredTensor array = parse_array(npy_file(R"({"shape":(2L,3L,4L),"fortran_order":True,"descr":">i2"})", data));
  CHECK(array.info() == TensorInfo{DType::i16, {2, 3, 4}});
  CHECK(to_doubles(array) == expected);
}

TEST_CASE("npy: scalars, empty arrays and signs") {
  CHECK(to_doubles(parse_array(npy_file("'|i1'", "()", "\xFF"))) == std::vector{-1.0});
  CHECK(to_doubles(parse_array(npy_file("'|u1'", "(1,)", "\xFF"))) == std::vector{255.0});
  CHECK(to_doubles(parse_array(npy_file("'|b1'", "(2,)", "\1\0"s))) == std::vector{1.0, 0.0});
  CHECK(parse_array(npy_file("'<f8'", "(0, 3)", "")).shape() == Shape{0, 3});
}

TEST_CASE("npy: each fault is named") {
  std::string deep = "(";
  for (int rank = 0; rank < 65; ++rank) deep += "1,";
  const std::vector<std::pair<std::string, const char*>> faults{
      {"", "empty"},
      {"PK\3\4 and so on", ".npz"},
      {"version https://git-lfs.github.com/spec/v1", "LFS"},
      {"\x93NUMPY\x04\x00    "s, "version is 4"},
      {"\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF"s, "limit"},
      {npy_file("'<f4'", "(2,)", "1234567"), "cut off"},
      {npy_file("'<f4'", "(2,)", "123456789"), "appended"},
      {npy_file("'<f4'", "(4611686018427387904, 4)", ""), "cut off"},
      {npy_file("'<f4'", "(99999999999999999999,)", ""), "a size"},
      {npy_file("'<f4'", "(-1,)", ""), "a size"},
      {npy_file("'<f4'", deep + ")", "1234"), "64 dimensions"},
      {npy_file("'|O'", "(1,)", "pickle"), "pickled"},
      {npy_file("'<c8'", "(1,)", "12345678"), "<c8"},
      {npy_file("[('a', '<f4')]", "(1,)", "1234"), "named fields"},
      {npy_file("{'descr': '<f4', 'shape': (1,)}", "1234"), "fortran_order"}};
  for (const auto& fault : faults) check_error<FileError>([&] { parse_array(fault.first); }, {"a.npy", fault.second});
}

TEST_CASE("npy: a damaged file is read or is a FileError") {
  const std::string whole =
      npy_file("{'descr': '>f4', 'fortran_order': True, 'shape': (3, 2), }\n", std::string(24, 'a'));
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_THROWS_AS(parse_array(whole.substr(0, size)), FileError);
  check_random_damage<FileError>(whole, 5000,
                                 [](const std::string& file) { CHECK(parse_array(file).bytes().size() <= 24); });
}

}  // namespace
}  // namespace lamina::test
