# Sets lamina_version from lamina/version.hpp, the one place that states it.
set(version_header "${CMAKE_CURRENT_LIST_DIR}/../include/lamina/version.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${version_header}")
file(STRINGS "${version_header}" lamina_version REGEX "^#define LAMINA_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM lamina_version REPLACE "^#define [A-Z_]+ ([0-9]+).*$" "\\1")
list(JOIN lamina_version "." lamina_version)
