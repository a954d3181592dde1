#include <lamina/text/chat.ipp>
#include <lamina/text/chat_formats.ipp>
#include <lamina/text/chat_template.ipp>
#include <lamina/text/prompt.ipp>
#include <lamina/text/stream_decoder.ipp>
#include <lamina/text/tokenizer.ipp>
