# Defines LibCrypto::LibCrypto. Without OpenSSL's development files it takes the shared library that libcurl's
# packages install, whose few functions hub/detail/libcrypto.hpp then declares.
find_package(OpenSSL 1.1 QUIET COMPONENTS Crypto)
if(TARGET OpenSSL::Crypto)
  set(LibCrypto_LINK OpenSSL::Crypto)
else()
  find_library(LibCrypto_LIBRARY NAMES libcrypto.so.3 libcrypto.so.1.1)
  set(LibCrypto_LINK "${LibCrypto_LIBRARY}")
endif()
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibCrypto REQUIRED_VARS LibCrypto_LINK
  REASON_FAILURE_MESSAGE "lamina::hub needs OpenSSL 1.1 or later (libssl-dev on Debian)")
if(LibCrypto_FOUND AND NOT TARGET LibCrypto::LibCrypto)
  add_library(LibCrypto::LibCrypto INTERFACE IMPORTED)
  target_link_libraries(LibCrypto::LibCrypto INTERFACE "${LibCrypto_LINK}")
  if(NOT TARGET OpenSSL::Crypto)
    target_compile_definitions(LibCrypto::LibCrypto INTERFACE LAMINA_NO_OPENSSL_HEADERS)
  endif()
endif()
