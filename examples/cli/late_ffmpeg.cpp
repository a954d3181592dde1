// A distribution's FFmpeg brings over a hundred libraries, which would slow the start of every command and take most of
// its address space. So the program defines what lamina::ffmpeg calls, and finds the real functions at their first use.
#include <cstddef>
#include <tuple>

#include <dlfcn.h>
extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/crc.h>
#include <libavutil/opt.h>
}

#include <lamina/core/error.hpp>

#include "late_ffmpeg.hpp"

namespace lamina::cli {
namespace {

/// Its symbols include those of libavcodec and libavutil.
void* library() {
  static void* const handle = [] {
    void* opened = ::dlopen("libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR), RTLD_LAZY);
    if (opened == nullptr)
      throw ResourceError("this program reads audio with FFmpeg, which cannot be loaded: ", ::dlerror());
    return opened;
  }();
  return handle;
}

void* real_function(const char* name) {
  void* found = ::dlsym(library(), name);
  if (found == nullptr) throw ResourceError("the installed FFmpeg lacks ", name);
  return found;
}

template <class Function>
struct Signature;

template <class Returned, class... Taken>
struct Signature<Returned(Taken...)> {
  using Result = Returned;
  template <std::size_t At>
  using Parameter = std::tuple_element_t<At, std::tuple<Taken...>>;
};

}  // namespace

void load_ffmpeg() { library(); }

}  // namespace lamina::cli

#pragma GCC diagnostic ignored "-Wignored-attributes"  // Those of av_malloc are no part of its signature.

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define LAMINA_SIGNATURE(name) lamina::cli::Signature<decltype(name)>
#define LAMINA_TAKE(name, at) LAMINA_SIGNATURE(name)::Parameter<at> argument_##at
#define LAMINA_TAKE_0(name)
#define LAMINA_TAKE_1(name) LAMINA_TAKE(name, 0)
#define LAMINA_TAKE_2(name) LAMINA_TAKE_1(name), LAMINA_TAKE(name, 1)
#define LAMINA_TAKE_3(name) LAMINA_TAKE_2(name), LAMINA_TAKE(name, 2)
#define LAMINA_TAKE_4(name) LAMINA_TAKE_3(name), LAMINA_TAKE(name, 3)
#define LAMINA_TAKE_6(name) LAMINA_TAKE_4(name), LAMINA_TAKE(name, 4), LAMINA_TAKE(name, 5)
#define LAMINA_TAKE_7(name) LAMINA_TAKE_6(name), LAMINA_TAKE(name, 6)
#define LAMINA_TAKE_9(name) LAMINA_TAKE_7(name), LAMINA_TAKE(name, 7), LAMINA_TAKE(name, 8)
#define LAMINA_PASS_0
#define LAMINA_PASS_1 argument_0
#define LAMINA_PASS_2 LAMINA_PASS_1, argument_1
#define LAMINA_PASS_3 LAMINA_PASS_2, argument_2
#define LAMINA_PASS_4 LAMINA_PASS_3, argument_3
#define LAMINA_PASS_6 LAMINA_PASS_4, argument_4, argument_5
#define LAMINA_PASS_7 LAMINA_PASS_6, argument_6
#define LAMINA_PASS_9 LAMINA_PASS_7, argument_7, argument_8

/// Defines a function of `count` parameters, with the types that FFmpeg's header gives it.
#define LAMINA_FORWARD(name, count)                                                                \
  extern "C" LAMINA_SIGNATURE(name)::Result name(LAMINA_TAKE_##count(name)) {                      \
    static const auto real = reinterpret_cast<decltype(&name)>(lamina::cli::real_function(#name)); \
    return real(LAMINA_PASS_##count);                                                              \
  }

LAMINA_FORWARD(av_crc, 4)
LAMINA_FORWARD(av_crc_get_table, 1)
LAMINA_FORWARD(av_dict_get, 4)
LAMINA_FORWARD(av_find_best_stream, 6)
LAMINA_FORWARD(av_find_input_format, 1)
LAMINA_FORWARD(av_frame_alloc, 0)
LAMINA_FORWARD(av_frame_free, 1)
LAMINA_FORWARD(av_free, 1)
LAMINA_FORWARD(av_freep, 1)
LAMINA_FORWARD(av_get_packed_sample_fmt, 1)
LAMINA_FORWARD(av_log_set_level, 1)
LAMINA_FORWARD(av_malloc, 1)
LAMINA_FORWARD(av_match_list, 3)
LAMINA_FORWARD(av_opt_set, 4)
LAMINA_FORWARD(av_packet_alloc, 0)
LAMINA_FORWARD(av_packet_free, 1)
LAMINA_FORWARD(av_packet_unref, 1)
LAMINA_FORWARD(av_parser_close, 1)
LAMINA_FORWARD(av_parser_init, 1)
LAMINA_FORWARD(av_parser_parse2, 9)
LAMINA_FORWARD(av_probe_input_format3, 3)
LAMINA_FORWARD(av_read_frame, 2)
LAMINA_FORWARD(av_sample_fmt_is_planar, 1)
LAMINA_FORWARD(av_strdup, 1)
LAMINA_FORWARD(av_strerror, 3)
LAMINA_FORWARD(avcodec_alloc_context3, 1)
LAMINA_FORWARD(avcodec_descriptor_get, 1)
LAMINA_FORWARD(avcodec_find_decoder, 1)
LAMINA_FORWARD(avcodec_free_context, 1)
LAMINA_FORWARD(avcodec_get_name, 1)
LAMINA_FORWARD(avcodec_open2, 3)
LAMINA_FORWARD(avcodec_parameters_to_context, 2)
LAMINA_FORWARD(avcodec_receive_frame, 2)
LAMINA_FORWARD(avcodec_send_packet, 2)
LAMINA_FORWARD(avformat_alloc_context, 0)
LAMINA_FORWARD(avformat_close_input, 1)
LAMINA_FORWARD(avformat_find_stream_info, 2)
LAMINA_FORWARD(avformat_index_get_entries_count, 1)
LAMINA_FORWARD(avformat_index_get_entry, 2)
LAMINA_FORWARD(avformat_open_input, 4)
LAMINA_FORWARD(avio_alloc_context, 7)
LAMINA_FORWARD(avio_context_free, 1)
LAMINA_FORWARD(avio_seek, 3)
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
