#include <cmath>
#include <future>
#include <string>
#include <string_view>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/generate/json_matcher.hpp>

#include "audio_callback/allocations.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace lamina::test::constraints {

using detail::concat;

/// Ids below 256 are single bytes, and those of `more` follow.
TokenBytes bytes_and(const std::vector<std::string>& more = {}) {
  std::vector<std::string> tokens;
  for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
  tokens.insert(tokens.end(), more.begin(), more.end());
  return TokenBytes(tokens);
}

/// Stops at the first byte that is refused, and returns the text from there.
std::string feed(JsonMatcher& matcher, std::string_view text) {
  for (; !text.empty() && matcher.allows(static_cast<unsigned char>(text[0])); text.remove_prefix(1)) {
    matcher.accept(static_cast<unsigned char>(text[0]));
  }
  return std::string(text);
}

void takes(std::string_view schema, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    INFO(text);
    JsonMatcher matcher(JsonSchema(schema), bytes_and());
    CHECK(feed(matcher, text) == "");
    CHECK(matcher.complete());
  }
}

/// Each text must be refused at its last byte, and no sooner.
void stops(std::string_view schema, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    INFO(text);
    JsonMatcher matcher(JsonSchema(schema), bytes_and());
    CHECK(feed(matcher, text) == text.substr(text.size() - 1));
  }
}

void refused(std::string_view schema, std::initializer_list<std::string_view> words) {
  check_error<InputError>([&] { return JsonSchema(schema); }, words);
}

/// The results of `item` for 0, 1 and so on, with commas between them.
std::string listed(int count, auto item) {
  std::string list;
  for (int number = 0; number < count; ++number) list += concat(number > 0 ? "," : "", item(number));
  return list;
}

TEST_CASE("a JSON matcher keeps to the syntax") {
  takes("true", {"null", " true", "-0", "1.5E+3", "\"\"", "[]", "{}", R"([ 1 , {"a" : [false] , "" :{ }} ])"});
  stops("true", {"nul1", "+",        "01",          "1.e",        "1e+-", "--", "[1.]",   "[1,]", "[,", "[1 2", "[}",
                 "{1",   R"({"a"1)", R"({"a":1,})", R"({"a":1])", "{} ",  "1 ", "\"\"\"", "N",    "-I", "/"});
}

TEST_CASE("a JSON string is valid Unicode, however it is spelled") {
  takes("true", {"\"é你😀\x7F\"", R"("\"\\\/\b\f\n\r\t\u0000\uD7FF\uE000\ud83d\uDE00\udbff\udfff")"});
  stops("true", {"\"\n", "\"\x80", "\"\xC0", "\"\xC3\"", "\"\xE0\x80", "\"\xED\xA0", "\"\xF4\x90", "\"\xF5", R"("\x)",
                 R"("\u12")", R"("\u-)", R"("\udc)", R"("\ud83d")", R"("\ud83d\n)", R"("\ud83d\u0)", R"("\ud83d\ud8)"});
}

TEST_CASE("a JSON number is one that a double can hold") {
  takes("true", {"1e308", "1.7976931348623157e+308", "-9.9e307", "5e-324", std::string(308, '9')});
  stops("true", {"1e309", "2e308", "1.7976931348623159e308", "10e308", "1e-1000", std::string(309, '9'),
                 "0." + std::string(309, '0')});
  takes(R"({"type": "integer"})", {"0", "-12", "12.0"});
  stops(R"({"type": "integer"})", {"1.5", "1.00", "1e"});
  stops(R"({"type": "integer", "$schema": "http://json-schema.org/draft-04/schema#"})", {"1."});
}

TEST_CASE("an enum is matched by value, and a part of a character leads to one of its words") {
  const std::string schema = R"({"enum": ["é", "😀", "ab", 1, 12.5, 1e-7, 1e18, [true], {"a": 0, "b": null}]})";
  takes(schema, {"\"é\"", R"("\u00E9")", R"("\ud83d\ude00")", R"("ab")", "1", "1.0", "12.5", "1e-07", "1e+18",
                 "1000000000000000000", "[ true ]", R"({"b":null,"a":0.0})"});
  stops(schema, {"\"\xC4", "\"\xE0", "\"\xF0\x90", R"("\u01)", R"("\ud83c)", R"("\ud83d\udf)", "\"a\"", "\"ab\\",
                 "\"a\\", R"("\u006)", "2", "[]", "[true,", R"({"a":0})", "t"});
  takes(R"({"const": "\"\\\n/"})", {R"("\"\\\n/")", R"("\u0022\u005c\u000A/")"});
  stops(R"({"enum": ["a", "bcd", 1], "type": "string", "maxLength": 2})", {"\"b", "1"});
}

TEST_CASE("a declared key comes once, in any order and any spelling") {
  const std::string open = R"({"properties": {"a": {"type": "null"}, "b": false}, "required": ["c"]})";
  takes(open, {R"({"c":1,"a":null})", R"({"a":null,"ab":1,"bb":2,"\u0063":3})"});
  stops(open, {R"({"\u0061":1)", R"({"a":null,"\u0061")", R"({"b")", R"({"a":null})", R"({"c":1,"c")"});
  const std::string closed = R"({"properties": {"a": {}, "ab": {}, "c": false}, "additionalProperties": false})";
  stops(closed, {R"({"c)", R"({"ab":1,"ab)", R"({"a":1,"a")", R"({"a":1,"ab":1,)"});
  stops(R"({"additionalProperties": false})", {R"({")"});
}

TEST_CASE("lengths count characters and items") {
  const std::string schema = R"({"minLength": 2, "maxLength": 2, "minItems": 1, "maxItems": 2})";
  takes(schema, {"\"😀é\"", R"("\ud83d\ude00\n")", "[1]", "[1,2]"});
  stops(schema, {"\"😀\"", "\"abc", "\"ab\\", "\"ab\xC3", "[]", "[1,2,"});
}

TEST_CASE("nested alternatives do not multiply") {
  const auto ending = [](const char* key) {
    return concat(R"({"type": "object", "properties": {"in": {"$ref": "#"}}, "required": [")", key, "\"]}");
  };
  const std::string schema = concat(R"({"anyOf": [)", ending("a"), ',', ending("b"), "]}");
  std::string text = R"({"a":1})";
  for (int level = 0; level < 100; ++level) text = concat(R"({"in":)", text, level % 2 ? R"(,"a":1})" : R"(,"b":1})");
  takes(schema, {text});
  stops(schema, {R"({"in":{"a":1}})"});
}

TEST_CASE("whitespace and nesting stop at their limits, with room left to finish") {
  takes("true",
        {std::string(16, ' ') + "[" + std::string(24, '\n') + "]", std::string(128, '[') + std::string(128, ']')});
  stops("true", {std::string(17, ' '), "[" + std::string(25, '\t'), std::string(129, '[')});
  const std::string pair = R"({"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"const": {"a": []}}]}})";
  stops(pair, {std::string(127, '[') + "{"});
  takes(pair, {std::string(126, '[') + R"({"a":[]})" + std::string(126, ']')});
}

TEST_CASE("a schema may require all of the nesting, and no more") {
  const auto nested = [](int levels) {
    const auto level = [](int at) {
      return concat('"', at, R"(": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/)", at + 1, "\"}}");
    };
    return concat(R"({"$ref": "#/$defs/0", "$defs": {)", listed(levels, level), ",\"", levels, R"(": true}})");
  };
  takes(nested(128), {std::string(128, '[') + "1" + std::string(128, ']')});
  refused(nested(129), {"no value satisfies"});
}

TEST_CASE("a JSON mask changes only the logits of the tokens that cannot come next") {
  const std::string longer(40, 'x');
  JsonMatcher matcher(JsonSchema(R"({"items": {"anyOf": [{"maxLength": 2}, {"const": "xxxx"}]}})"),
                      bytes_and({"", "ab", "abc", "xxx", "a\xE4", "ab\xE4", "a\",", "\"}", "\\n", "a\n", longer}));
  feed(matcher, "[\"");
  std::vector<float> logits(400, 0.5F);
  matcher.mask(logits);
  std::vector<TokenId> merged;
  for (TokenId id = 0; id < 400; ++id) {
    CHECK(logits[id] == (matcher.allows(id) ? 0.5F : -INFINITY));
    if (id >= 256 && matcher.allows(id)) merged.push_back(id - 256);
  }
  CHECK(merged == std::vector<TokenId>{1, 3, 4, 6, 8});
  CHECK(!matcher.allows(-1));
  std::vector<float> few(33);
  matcher.mask(few);
  CHECK(few[' '] == 0);
  CHECK(few['\n'] == -INFINITY);
}

TEST_CASE("a token that is refused leaves the JSON matcher as it was") {
  JsonMatcher matcher(JsonSchema(), bytes_and({"1]]]", ""}));
  feed(matcher, "[[");
  for (const TokenId id : {256, 257, 258, -1}) check_error<InputError>([&] { matcher.accept(id); }, {concat(id)});
  CHECK(feed(matcher, "]]") == "");
  CHECK(matcher.finished());
}

TEST_CASE("a bare number is complete before it is finished") {
  JsonMatcher matcher(JsonSchema(R"({"enum": [1.5, 1.55]})"), bytes_and());
  feed(matcher, "1.");
  CHECK(!matcher.complete());
  feed(matcher, "5");
  CHECK(matcher.complete());
  CHECK(!matcher.finished());
  feed(matcher, "5");
  CHECK(matcher.finished());
}

TEST_CASE("a vocabulary that cannot spell the rest of the JSON is an error") {
  JsonMatcher matcher(JsonSchema(), TokenBytes({"[", "tr"}));
  matcher.accept(1);
  std::vector<float> logits(2);
  check_error<InputError>([&] { matcher.mask(logits); }, {"no token", "vocabulary"});
}

TEST_CASE("copies of a JSON matcher carry on by themselves, on other threads") {
  JsonMatcher start(JsonSchema(R"({"required": ["a"]})"), bytes_and());
  feed(start, R"({"b":[)");
  const auto finish = [](JsonMatcher matcher, const char* rest) { return feed(matcher, rest); };
  auto with_key = std::async(std::launch::async, finish, start, R"(],"a":1})");
  auto without = std::async(std::launch::async, finish, start, "1]}");
  CHECK(with_key.get() == "");
  CHECK(without.get() == "}");
  JsonMatcher assigned(JsonSchema(), bytes_and());
  assigned = start;
  CHECK(feed(assigned, "]}") == "}");
  CHECK(start.allows('1'));
}

TEST_CASE("a JSON matcher allocates nothing after warm-up") {
  JsonMatcher matcher(JsonSchema(R"({"items": {"required": ["a"]}})"), bytes_and({"\":[", "},{\""}));
  std::vector<float> logits(258);
  const auto run = [&](int items) {
    for (int item = 0; item < items; ++item) {
      for (const char byte : std::string_view(R"({"a":["b",1]},)")) {
        matcher.mask(logits);
        matcher.accept(byte);
      }
    }
    return example::allocations();
  };
  matcher.accept('[');
  const std::size_t warm = run(4);
  CHECK(run(50) == warm);
}

TEST_CASE("a keyword that is wrong or not implemented is refused with its pointer") {
  for (const char* keyword : {"pattern", "format", "minimum", "oneOf", "allOf", "not", "prefixItems", "$id", "tpye"}) {
    refused(concat(R"({"properties": {"a/b": {"anyOf": [{")", keyword, R"(": 1}]}}})"),
            {concat('"', keyword, '"'), concat("#/properties/a~1b/anyOf/0/", keyword)});
  }
  refused(R"({"$defs": {"unused": {"uniqueItems": true}}})", {"#/$defs/unused/uniqueItems"});
  refused(R"({"type": ["string", "int"]})", {"#/type/1", "\"int\""});
  refused(R"({"items": [{}]})", {"#/items", "a schema"});
  refused(R"({"required": true})", {"#/required", "a list"});
  refused(R"({"required": [1]})", {"#/required/0", "a string"});
  refused(R"({"properties": []})", {"#/properties", "an object"});
  refused(R"({"maxLength": -1})", {"#/maxLength", "-1"});
  refused(R"({"const": 123456789012345678901})", {"#/const", "64-bit"});
  refused(R"({"$ref": "other.json"})", {"#/$ref", "local", "other.json"});
  for (const char* pointer : {"#/absent", "#/anyOf/1", "#/anyOf/", "#/anyOf/x", "#/anyOf/0/a"}) {
    refused(concat(R"({"anyOf": [true], "$ref": ")", pointer, "\"}"), {"#/$ref", pointer});
  }
  refused("[]", {"a schema", "[]"});
  refused("{", {"schema", "not valid JSON"});
  takes(R"({"$id": "a", "title": "", "default": {"pattern": 1}, "properties": {"pattern": true}})", {"{}"});
}

TEST_CASE("a schema that nothing satisfies is refused") {
  refused("false", {"no value satisfies"});
  refused(R"({"enum": []})", {"no value satisfies"});
  refused(R"({"type": "array", "minItems": 1, "items": false})", {"no value satisfies"});
  refused(R"({"type": "object", "required": ["a"], "properties": {"a": {"type": "string", "const": 1}}})",
          {"no value satisfies", "#/properties/a"});
  refused(R"({"type": "object", "required": ["a"], "additionalProperties": false})", {"\"a\"", "required"});
  refused(R"({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}})", {"required keys nest"});
  refused(R"({"anyOf": [{"type": "null"}, {"$ref": "#"}]})", {"cycle of $ref"});
}

TEST_CASE("a schema past a limit is refused") {
  refused(std::string(5 << 20, ' '), {"limit of 4194304 bytes"});
  refused(std::string(65, '['), {"deeper than 64"});
  const auto constant = [](int number) { return concat(R"({"const": )", number, '}'); };
  takes(concat(R"({"anyOf": [)", listed(1024, constant), "]}"), {"1023"});
  refused(concat(R"({"anyOf": [)", listed(1025, constant), "]}"), {"1024 alternatives"});
  refused(concat(R"({"anyOf": [)", listed(100'000, [](int) { return "{}"; }), "]}"), {"100000 subschemas"});
  const auto use = [](int number) { return concat('"', number, R"(": {"$ref": "#"})"); };
  refused(concat(R"({"anyOf": [)", listed(1000, constant), R"(], "$defs": {)", listed(100, use), "}}"),
          {"65536 alternatives in all"});

  const auto chain = [](int links, std::string_view siblings) {
    const auto link = [&](int at) { return concat('"', at, R"(": {"$ref": "#/$defs/)", at + 1, '"', siblings, '}'); };
    return concat(R"({"$ref": "#/$defs/0", "$defs": {)", listed(links, link), ",\"", links, R"(": true}})");
  };
  takes(chain(200, ""), {"1"});
  refused(chain(300, ""), {"more than 256 of $ref"});
  refused(chain(40, R"(, "anyOf": [{"minItems": 1}, {"maxItems": 5}])"), {"1024 alternatives"});
  const auto key = [](int number) { return concat('"', number, '"'); };
  refused(concat(R"({"required": [)", listed(5000, key), R"(], "anyOf": [)",
                 listed(1000, [](int number) { return concat(R"({"minItems": )", number, '}'); }), "]}"),
          {"2000000 steps"});
}

TEST_CASE("a schema is read from a file, which its errors name") {
  const TempFolder folder;
  write_file(folder / "schema.json", "\xEF\xBB\xBF{\"type\": \"null\", \"default\": NaN}  // As people save them.");
  const JsonMatcher matcher(JsonSchema::read(folder / "schema.json"), bytes_and());
  CHECK(matcher.allows('n'));
  CHECK(!matcher.allows('t'));
  write_file(folder / "schema.json", R"({"pattern": "a"})");
  check_error<InputError>([&] { JsonSchema::read(folder / "schema.json"); }, {"schema.json", "#/pattern"});
  check_error<FileError>([&] { JsonSchema::read(folder / "absent.json"); }, {"absent.json"});
}

}  // namespace lamina::test::constraints
