# The package that `cpack -G DEB` makes.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The hotfeed project" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling profiler for profile-guided optimization")
set(CPACK_PACKAGE_DESCRIPTION "hotfeed samples a running program and writes the profile that clang, rustc,
GCC, BOLT or Propeller needs to make it faster.")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian-permissions.cmake)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/systemd/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# With DESTDIR the install rules see the real prefix, which the units need.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)

# dpkg-shlibdeps finds what is linked. What is loaded on demand is named here.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
file(STRINGS ${capstone_INCLUDE_DIR}/capstone/capstone.h capstone_major REGEX "^#define CS_API_MAJOR")
string(REGEX MATCH "[0-9]+" capstone_major "${capstone_major}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS libpfm4)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4 | libcurl3-gnutls, ca-certificates")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libcapstone${capstone_major}")
else()
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libcapstone${capstone_major}")
endif()
# libdebuginfod1 may set DEBUGINFOD_URLS for every user, and libLLVM comes with the clang whose output it has to read.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, clang-19 | clang, libllvm19 | libllvm14")
include(CPack)
