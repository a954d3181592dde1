# lamina::compiled: the bodies that the headers would include, and the stock models. Its sources only include and
# instantiate. Those of an optional component lie in a folder of its name.
file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/compiled/*.cpp")
add_library(lamina_compiled STATIC ${sources})
add_library(lamina::compiled ALIAS lamina_compiled)
set_target_properties(lamina_compiled PROPERTIES EXPORT_NAME compiled OUTPUT_NAME lamina)
target_link_libraries(lamina_compiled PUBLIC lamina::lamina)
target_compile_definitions(lamina_compiled PUBLIC LAMINA_COMPILED)

# What each of its units is compiled with.
add_library(lamina_compiled_settings INTERFACE)
target_link_libraries(lamina_compiled_settings INTERFACE lamina::lamina $<TARGET_NAME_IF_EXISTS:lamina_warnings>)
target_compile_definitions(lamina_compiled_settings INTERFACE LAMINA_COMPILED)
# The parent project's flags come first. -ffast-math would drop the checks for NaN, and no build type means no -O.
target_compile_options(lamina_compiled_settings INTERFACE -fPIC -fno-semantic-interposition -fno-fast-math $<$<CONFIG:>:-O2>)
target_compile_options(lamina_compiled PRIVATE $<TARGET_PROPERTY:lamina_compiled_settings,INTERFACE_COMPILE_OPTIONS>)
include("${CMAKE_CURRENT_LIST_DIR}/Kernels.cmake")

foreach(component text audio ffmpeg hub)
  if(TARGET lamina::${component})
    file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/compiled/${component}/*.cpp")
    target_sources(lamina_compiled PRIVATE ${sources})
    # An installed copy needs a component's libraries only if the user has asked for that component.
    target_link_libraries(lamina_compiled PRIVATE "$<BUILD_INTERFACE:lamina::${component}>"
      "$<INSTALL_INTERFACE:$<TARGET_NAME_IF_EXISTS:lamina::${component}>>")
  endif()
endforeach()

if(LAMINA_COMPILED)
  list(APPEND LAMINA_COMPONENTS compiled)
else()
  set_target_properties(lamina_compiled PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
