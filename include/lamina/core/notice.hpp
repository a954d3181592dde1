#pragma once

#include <functional>
#include <string_view>

namespace lamina {

/// Is told, in one line, of something that deserves a word but is no error. It runs on the thread that started the job.
using NoticeCallback = std::function<void(std::string_view)>;

}  // namespace lamina
