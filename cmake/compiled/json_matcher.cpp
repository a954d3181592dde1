#include <lamina/generate/json_matcher.ipp>
#include <lamina/generate/json_schema.ipp>
#include <lamina/generate/token_bytes.ipp>
