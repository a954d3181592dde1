add_executable(bench_cuda kernels.cu)
target_link_libraries(bench_cuda PRIVATE lamina::cuda lamina_program)
