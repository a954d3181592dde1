cmake_minimum_required(VERSION 3.25)
project(lamina VERSION 0.1.0 DESCRIPTION "Header-only layers for running language and speech models" LANGUAGES CXX)

# As a subproject, lamina is the core target and nothing else unless the parent asks.
option(LAMINA_TEXT "Provide lamina::text (PCRE2, utf8proc)" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_HUB "Provide lamina::hub (libcurl)" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_CUDA "Provide lamina::cuda (the CUDA toolkit)" OFF)
option(LAMINA_EXAMPLES "Build the lamina program and the examples (CLI11)" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_TESTS "Build the tests (doctest)" OFF)
option(LAMINA_BENCHMARKS "Build the microbenchmarks (Google Benchmark)" OFF)
option(LAMINA_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
set(LAMINA_NATIVE_FLAGS "-march=native" CACHE STRING "The instruction-set flags that lamina::native adds")

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Programs.cmake)

if(LAMINA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
