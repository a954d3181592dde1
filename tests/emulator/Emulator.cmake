# Defines lamina_emulator where the CUDA toolkit's headers are present. Linking it makes CUDA sources plain C++.
include_guard(GLOBAL)

find_package(CUDAToolkit QUIET)
find_path(LAMINA_EMULATOR_CUDA_HEADERS cublas_v2.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT CUDAToolkit_FOUND OR NOT LAMINA_EMULATOR_CUDA_HEADERS OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
find_package(Threads REQUIRED)

file(GLOB emulator_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/src/*.cpp")
add_library(lamina_emulator STATIC EXCLUDE_FROM_ALL ${emulator_sources})
target_compile_features(lamina_emulator PUBLIC cxx_std_20)
target_include_directories(lamina_emulator PUBLIC "${CMAKE_CURRENT_LIST_DIR}/include")
target_include_directories(lamina_emulator PUBLIC "${PROJECT_SOURCE_DIR}/include")  # It defines what detail/ptx.hpp declares.
target_include_directories(lamina_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(lamina_emulator PUBLIC Threads::Threads PRIVATE lamina_program)

# Kernels pun types and use `#pragma unroll`, which g++ does not know and clang cannot always obey. The compiler's own
# checks of alignment and of array indices report to src/traps.cpp, so the sanitizer's library is not needed.
target_compile_options(lamina_emulator PUBLIC -fno-strict-aliasing
  $<IF:$<CXX_COMPILER_ID:Clang>,-Wno-pass-failed,-Wno-unknown-pragmas>
  INTERFACE -fsanitize=alignment,bounds -fsanitize-recover=alignment,bounds)
target_link_options(lamina_emulator INTERFACE
  LINKER:--wrap=__ubsan_handle_type_mismatch_v1 LINKER:--wrap=__ubsan_handle_out_of_bounds)
