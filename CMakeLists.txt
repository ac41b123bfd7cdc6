cmake_minimum_required(VERSION 3.20)
project(hotfeed VERSION 0.2.0 LANGUAGES C)

option(HOTFEED_TESTS "Build the tests" OFF)
option(HOTFEED_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HOTFEED_FUZZ "Build the fuzz targets in place of the program; needs clang" OFF)
option(HOTFEED_WERROR "Treat warnings in the product's source as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
include_directories(${PROJECT_SOURCE_DIR})
if(HOTFEED_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(HOTFEED_FUZZ)
endif()
if(HOTFEED_SANITIZE OR HOTFEED_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# UBSan's tables hold some 360,000 pointers, which a position-independent program would relocate at every start.
if(HOTFEED_SANITIZE)
  set(HOTFEED_QUICK_START -no-pie)
endif()

set(HOTFEED_WARNINGS -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
list(JOIN HOTFEED_WARNINGS " " warning_flags)
file(CONFIGURE OUTPUT warnings.txt CONTENT "${warning_flags}\n") # for scripts/lint
if(HOTFEED_WERROR)
  list(APPEND HOTFEED_WARNINGS -Werror)
endif()

# Finds a system library as the target dep::NAME, or stops with the package to install.
function(hotfeed_dependency name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "lib${name} was not found. On Debian, install ${package}, or run make.")
  endif()
  add_library(dep::${name} INTERFACE IMPORTED)
  target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(dep::${name} INTERFACE ${${name}_LIBRARY})
endfunction()

find_package(Threads REQUIRED)
hotfeed_dependency(z zlib.h zlib1g-dev)
hotfeed_dependency(zstd zstd.h libzstd-dev)
hotfeed_dependency(lzma lzma.h liblzma-dev)
hotfeed_dependency(md md5.h libmd-dev)
hotfeed_dependency(elf libelf.h libelf-dev)
hotfeed_dependency(dw elfutils/libdw.h libdw-dev)
hotfeed_dependency(iberty libiberty/demangle.h libiberty-dev)
hotfeed_dependency(Zydis Zydis/Zydis.h libzydis-dev)
hotfeed_dependency(capstone capstone/capstone.h libcapstone-dev)
hotfeed_dependency(pfm perfmon/pfmlib.h libpfm4-dev)
hotfeed_dependency(json-c json-c/json.h libjson-c-dev)
hotfeed_dependency(curl curl/curl.h libcurl4-openssl-dev)
hotfeed_dependency(expat expat.h libexpat1-dev)
hotfeed_dependency(pcre2-8 pcre2.h libpcre2-dev)

# All but the programs' main functions. scripts/check_includes.py keeps the folders in their order.
set(folders base binary collect counts lbr profile convert views emit toolchain load verify fleet cli)
list(TRANSFORM folders APPEND /*.c)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folders})
list(FILTER sources EXCLUDE REGEX "/(cli/main|cli/generate/[^/]*|toolchain/optimize/interceptor|verify/workload/main)\\.c$")
# No fuzz target needs the interpreter, which takes longest to compile.
if(HOTFEED_FUZZ OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(FILTER sources EXCLUDE REGEX "/collect/lookahead/")
endif()
add_library(hotfeed_code STATIC ${sources})
target_compile_options(hotfeed_code PRIVATE ${HOTFEED_WARNINGS})
target_link_libraries(hotfeed_code PUBLIC Threads::Threads m ${CMAKE_DL_LIBS} dep::z dep::zstd dep::md dep::dw dep::elf
                      dep::lzma dep::Zydis dep::iberty dep::json-c dep::expat dep::pcre2-8)
# These are loaded on demand, since they would slow every start, so only their headers are needed.
target_include_directories(hotfeed_code SYSTEM PRIVATE ${capstone_INCLUDE_DIR} ${curl_INCLUDE_DIR} ${pfm_INCLUDE_DIR})
include(cmake/embed.cmake)
file(GLOB_RECURSE page_parts CONFIGURE_DEPENDS emit/*.js emit/*.css emit/*.html)
hotfeed_embed(hotfeed_code ${page_parts})
include(cmake/images.cmake)
set_property(SOURCE base/version.c PROPERTY COMPILE_DEFINITIONS HOTFEED_VERSION="${PROJECT_VERSION}")

if(HOTFEED_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()

add_executable(hotfeed cli/main.c)
target_compile_options(hotfeed PRIVATE ${HOTFEED_WARNINGS})
target_link_libraries(hotfeed PRIVATE hotfeed_code)
target_link_options(hotfeed PRIVATE ${HOTFEED_QUICK_START})

# The links that stand in for other tools get a folder of their own, so that they hide nothing until it is put on PATH.
set(HOTFEED_DROP_IN_NAMES llvm-profgen create_llvm_prof create_gcov)
foreach(name ${HOTFEED_DROP_IN_NAMES})
  add_custom_command(TARGET hotfeed POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory $<TARGET_FILE_DIR:hotfeed>/drop-in
    COMMAND ${CMAKE_COMMAND} -E create_symlink ../hotfeed $<TARGET_FILE_DIR:hotfeed>/drop-in/${name})
endforeach()

# The CMake package goes beside the program, so that -Dhotfeed_DIR can name this build directory.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(hotfeed-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
file(GLOB HOTFEED_PACKAGE_FILES cmake/hotfeed-*.cmake)
foreach(file ${HOTFEED_PACKAGE_FILES})
  configure_file(${file} . COPYONLY)
endforeach()

include(cmake/manual.cmake)
include(cmake/install.cmake)
include(cmake/debian.cmake)

if(HOTFEED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
