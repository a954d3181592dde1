#include <lamina/ffmpeg/open.ipp>
