# Included by project() in a rehearsal: bench_cuda on the emulator, which no other build needs.
function(lamina_emulate_bench_cuda)
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/benchmarks/cuda/*.cu")
  set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  add_executable(bench_cuda ${sources})
  target_link_libraries(bench_cuda PRIVATE lamina_cuda_emulated lamina_program)
endfunction()
cmake_language(DEFER CALL lamina_emulate_bench_cuda)
