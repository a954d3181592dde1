add_executable(bench_cuda products.cu)
target_link_libraries(bench_cuda PRIVATE lamina::cuda lamina_program)
