include(Emulator.cmake)
if(NOT TARGET lamina_emulator)
  return()
endif()

set(sources kernels_test.cpp faults_test.cpp runtime_test.cpp graphs_test.cpp cublas_test.cpp ptx_test.cpp)
lamina_add_test(emulator SOURCES ${sources} LIBRARIES lamina_emulator)

# What the emulator accepts must be real CUDA. Its headers come last here, so that they supply only the controls.
if(CUDAToolkit_NVCC_EXECUTABLE)
  list(TRANSFORM sources PREPEND "-include=" OUTPUT_VARIABLE includes)
  get_target_property(folders doctest::doctest INTERFACE_INCLUDE_DIRECTORIES)
  list(APPEND folders include)
  list(TRANSFORM folders PREPEND "-Xcompiler=-idirafter,")
  add_test(NAME emulator_tests_are_cuda WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++20 -arch=sm_80 -ptx -I. -I../../include ${folders} ${includes}
            -x cu /dev/null -o "${CMAKE_CURRENT_BINARY_DIR}/tests.ptx")
endif()
