# The INTERFACE targets that users link.
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

function(lamina_add_component name)
  add_library(lamina_${name} INTERFACE)
  add_library(lamina::${name} ALIAS lamina_${name})
  set_target_properties(lamina_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(lamina_${name} INTERFACE ${ARGN})
  set(LAMINA_COMPONENTS ${LAMINA_COMPONENTS} ${name} PARENT_SCOPE)
endfunction()

set(LAMINA_COMPONENTS "")

# Eigen's and xsimd's version files reject newer major versions, so the minimums are checked in the headers.
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(xsimd REQUIRED)
include("${CMAKE_CURRENT_LIST_DIR}/MendXsimd.cmake")
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
lamina_add_component(lamina Eigen3::Eigen xsimd nlohmann_json::nlohmann_json Threads::Threads)
target_compile_features(lamina_lamina INTERFACE cxx_std_20)
target_include_directories(lamina_lamina INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(NOT PROJECT_IS_TOP_LEVEL)
  include("${CMAKE_CURRENT_LIST_DIR}/WarnOfSlowKernels.cmake")
endif()

lamina_add_component(native lamina::lamina)
separate_arguments(native_flags NATIVE_COMMAND "${LAMINA_NATIVE_FLAGS}")
foreach(flag IN LISTS native_flags)
  target_compile_options(lamina_native INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:${flag}> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${flag}>)
endforeach()

if(LAMINA_TEXT)
  find_package(PCRE2 REQUIRED)
  find_package(utf8proc REQUIRED)
  lamina_add_component(text lamina::lamina PCRE2::8BIT utf8proc::utf8proc)
endif()

if(LAMINA_HUB)
  find_package(CURL REQUIRED)
  find_package(LibCrypto REQUIRED)
  lamina_add_component(hub lamina::lamina CURL::libcurl LibCrypto::LibCrypto)
endif()
