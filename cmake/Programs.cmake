# Settings of the project's own programs. None of them reaches a user's targets.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
option(LAMINA_WERROR "Treat warnings in the project's own programs as errors" OFF)

add_library(lamina_warnings INTERFACE)
target_compile_options(lamina_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${LAMINA_WERROR}>>:-Werror>")

add_library(lamina_program INTERFACE)
target_link_libraries(lamina_program INTERFACE lamina::compiled lamina_warnings)

# For the programs that prove header-only use.
add_library(lamina_header_only_program INTERFACE)
target_link_libraries(lamina_header_only_program INTERFACE lamina::native lamina_warnings)

# The AVX-512 intrinsics of g++ 12.2 warn about themselves, and isa/avx512.hpp cannot stop that if Eigen came first.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" ${native_flags} -dM -E -x c++ /dev/null OUTPUT_VARIABLE native_macros)
  if(native_macros MATCHES "__AVX512F__")
    target_compile_options(lamina_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(LAMINA_CCACHE ccache)
  if(LAMINA_CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER "${LAMINA_CCACHE}")
    set(CMAKE_CUDA_COMPILER_LAUNCHER "${LAMINA_CCACHE}")
  endif()
endif()
