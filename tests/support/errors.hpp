#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

namespace lamina::test {

/// Checks that `action` throws an `Expected` whose message holds each of `words`.
template <class Expected, class Action>
void check_error(Action&& action, std::initializer_list<std::string_view> words) {
  try {
    action();
  } catch (const Expected& error) {
    const std::string message = error.what();
    for (const std::string_view word : words) {
      CHECK_MESSAGE(message.find(word) != std::string::npos, "\"", std::string(word), "\" is not in: ", message);
    }
    return;
  }
  FAIL_CHECK("nothing was thrown; expected a message with \"", std::string(*words.begin()), "\"");
}

}  // namespace lamina::test
