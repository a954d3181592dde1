if(TARGET lamina::cuda)
  set_source_files_properties(cuda.cpp PROPERTIES LANGUAGE CUDA)
  lamina_add_test(cuda SOURCES cuda.cpp gpu_main.cpp LIBRARIES lamina::cuda)
  # The oracle is Eigen code, which must stay plain host code under nvcc.
  target_compile_definitions(test_cuda PRIVATE EIGEN_NO_CUDA EIGEN_DONT_VECTORIZE)
  # scripts/gpu-check wants this benchmark on machines without Google Benchmark, which the others need.
  if(NOT TARGET bench_cuda)
    add_subdirectory("${PROJECT_SOURCE_DIR}/benchmarks/cuda" benchmark)
  endif()
elseif(TARGET lamina_cuda_emulated)
  lamina_add_test(cuda SOURCES cuda.cpp LIBRARIES lamina_cuda_emulated)
  # The second run also has the grids of an H100. scripts/matrix has the other order at that size.
  add_test(NAME cuda_reversed COMMAND test_cuda)
  set_tests_properties(cuda_reversed PROPERTIES ENVIRONMENT
    "LAMINA_EMULATOR_REVERSE=1;LAMINA_EMULATOR_MULTIPROCESSORS=132")
endif()
