# The installed package. Each component has its own export, so that a user needs only the dependencies of those asked for.
include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_DATADIR}/cmake/lamina")

install(DIRECTORY include/lamina TYPE INCLUDE)
foreach(component IN LISTS LAMINA_COMPONENTS)
  install(TARGETS lamina_${component} EXPORT lamina-${component})
  install(EXPORT lamina-${component} NAMESPACE lamina:: DESTINATION "${package_folder}")
endforeach()
write_basic_package_version_file(lamina-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
file(GLOB find_modules cmake/Find*.cmake)
install(FILES cmake/lamina-config.cmake cmake/MendXsimd.cmake cmake/WarnOfSlowKernels.cmake
  "${PROJECT_BINARY_DIR}/lamina-config-version.cmake" ${find_modules} DESTINATION "${package_folder}")
if(LAMINA_EXAMPLES)
  install(TARGETS lamina)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
