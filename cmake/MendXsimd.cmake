# Debian's xsimd target links xtl, an optional header library that its package neither installs nor looks for.
get_target_property(lamina_xsimd_links xsimd INTERFACE_LINK_LIBRARIES)
if(lamina_xsimd_links STREQUAL "xtl" AND NOT TARGET xtl)
  set_target_properties(xsimd PROPERTIES INTERFACE_LINK_LIBRARIES "")
endif()
