# A project of its own. It uses an installed lamina (-DCMAKE_PREFIX_PATH=), or fetches one (-DLAMINA_GIT_URL=).
cmake_minimum_required(VERSION 3.25)
project(downstream LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(LAMINA_TARGET compiled CACHE STRING "compiled, or native for header-only use")

if(LAMINA_GIT_URL)
  set(LAMINA_GIT_TAG HEAD CACHE STRING "The commit, branch or tag to fetch")
  include(FetchContent)
  FetchContent_Declare(lamina GIT_REPOSITORY "${LAMINA_GIT_URL}" GIT_TAG "${LAMINA_GIT_TAG}")
  FetchContent_MakeAvailable(lamina)
else()
  find_package(lamina REQUIRED COMPONENTS ${LAMINA_TARGET})
endif()

add_executable(downstream main.cpp)
target_link_libraries(downstream PRIVATE lamina::${LAMINA_TARGET})
