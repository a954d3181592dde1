#include <lamina/pipelines/embed.ipp>
#include <lamina/pipelines/listen.ipp>
#include <lamina/pipelines/speak.ipp>
#include <lamina/pipelines/talk.ipp>
