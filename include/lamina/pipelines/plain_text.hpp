#pragma once

#include <string>
#include <string_view>

namespace lamina {

/// UTF-8 with no byte-order mark and bare "\n" line ends, from UTF-8 or UTF-16. Bad bytes and NUL are an InputError, in
/// which `what` stands for the text.
std::string decoded_text(std::string_view bytes, std::string_view what = "the text");

/// The same text whichever editor saved it: decoded_text() with no no-break spaces, and no spaces before a line end.
/// Control characters are an InputError too.
std::string plain_text(std::string_view bytes, std::string_view what = "the text");

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/plain_text.ipp>
#endif
