# Defines soxr::soxr. Debian ships no CMake package for soxr.
find_path(soxr_INCLUDE_DIR soxr.h)
find_library(soxr_LIBRARY soxr)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(soxr REQUIRED_VARS soxr_LIBRARY soxr_INCLUDE_DIR)
if(soxr_FOUND AND NOT TARGET soxr::soxr)
  add_library(soxr::soxr UNKNOWN IMPORTED)
  set_target_properties(soxr::soxr PROPERTIES
    IMPORTED_LOCATION "${soxr_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${soxr_INCLUDE_DIR}")
endif()
