#pragma once

#include <string>
#include <string_view>

namespace lamina {

/// The same text whichever editor saved it, from UTF-8 or UTF-16: UTF-8 with no byte-order mark, no no-break spaces,
/// and bare "\n" line ends. Bad bytes and control characters are an InputError, in which `what` stands for the text.
std::string plain_text(std::string_view bytes, std::string_view what = "the text");

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/plain_text.ipp>
#endif
