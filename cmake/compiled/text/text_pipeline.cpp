#include <lamina/pipelines/text.ipp>
#include <lamina/pipelines/text_engine.ipp>
