if(TARGET lamina::cuda)
  add_subdirectory(cuda)
endif()

add_executable(bench_dispatched typed_model.cpp)
target_link_libraries(bench_dispatched PRIVATE lamina_program)
add_executable(bench_native EXCLUDE_FROM_ALL typed_model.cpp)
target_link_libraries(bench_native PRIVATE lamina::native lamina_warnings)
set_target_properties(bench_native PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Linted once, as bench_dispatched.

if(TARGET lamina::text)
  add_executable(bench_json_matcher json_matcher.cpp)
  target_link_libraries(bench_json_matcher PRIVATE lamina_program lamina::text)
  add_executable(bench_engine engine.cpp)
  target_link_libraries(bench_engine PRIVATE lamina_program lamina::text)
endif()

find_package(benchmark REQUIRED)
add_executable(bench_layers cpu.cpp)
target_link_libraries(bench_layers PRIVATE lamina_program benchmark::benchmark)
if(TARGET lamina::cuda)
  add_executable(bench_layers_cuda cuda.cu)
  target_link_libraries(bench_layers_cuda PRIVATE lamina_program lamina::cuda benchmark::benchmark)
endif()
