# Defines LibAv::avformat, LibAv::avcodec and LibAv::avutil, which are FFmpeg's libraries. It ships no CMake package.
find_path(LibAv_INCLUDE_DIR libavformat/avformat.h PATH_SUFFIXES ffmpeg)
set(LibAv_PARTS avformat avcodec avutil)
foreach(part IN LISTS LibAv_PARTS)
  find_library(LibAv_${part}_LIBRARY ${part})
endforeach()
# FFmpeg 5.1, which has libavcodec 59.37, brought both this header and today's channel layouts.
find_file(LibAv_5_1_HEADER libavcodec/version_major.h PATHS "${LibAv_INCLUDE_DIR}" NO_DEFAULT_PATH)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibAv
  REQUIRED_VARS LibAv_avformat_LIBRARY LibAv_avcodec_LIBRARY LibAv_avutil_LIBRARY LibAv_INCLUDE_DIR LibAv_5_1_HEADER
  REASON_FAILURE_MESSAGE "lamina::ffmpeg needs libavformat and libavcodec of FFmpeg 5.1 or later")
if(LibAv_FOUND AND NOT TARGET LibAv::avformat)
  foreach(part IN LISTS LibAv_PARTS)
    add_library(LibAv::${part} UNKNOWN IMPORTED)
    set_target_properties(LibAv::${part} PROPERTIES
      IMPORTED_LOCATION "${LibAv_${part}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${LibAv_INCLUDE_DIR}")
  endforeach()
endif()
