#include <lamina/pipelines/text.ipp>
