# lamina::cuda; or without it, the same backend on the tests' emulator.
if(NOT LAMINA_CUDA)
  if(PROJECT_IS_TOP_LEVEL)
    include("${PROJECT_SOURCE_DIR}/tests/emulator/Emulator.cmake" OPTIONAL)
  endif()
  if(PROJECT_IS_TOP_LEVEL AND TARGET lamina_emulator)
    add_library(lamina_cuda_emulated INTERFACE)
    target_link_libraries(lamina_cuda_emulated INTERFACE lamina::lamina lamina_emulator)
    target_compile_options(lamina_cuda_emulated INTERFACE -O1)
  endif()
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPU architectures to compile for")
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12.2 REQUIRED)
lamina_add_component(cuda lamina::lamina CUDA::cudart_static CUDA::cublas CUDA::cublasLt)

# CMake knows cuda_std_20 for nvcc only from 3.25.2 on.
target_compile_options(lamina_cuda INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr>")
