# find_package(hotfeed) defines the target hotfeed::hotfeed and the function hotfeed_optimize().
# These files work beside the program, as in its build directory, or in PREFIX/share/cmake/hotfeed.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(hotfeed_FOUND FALSE)
  set(hotfeed_NOT_FOUND_MESSAGE "hotfeed's package needs CMake 3.20 or newer.")
  return()
endif()

find_program(HOTFEED_EXECUTABLE hotfeed
             HINTS "${CMAKE_CURRENT_LIST_DIR}" "${CMAKE_CURRENT_LIST_DIR}/../../../bin" NO_CMAKE_FIND_ROOT_PATH)
if(NOT HOTFEED_EXECUTABLE)
  set(hotfeed_FOUND FALSE)
  set(hotfeed_NOT_FOUND_MESSAGE "The hotfeed program was not found. Build it, or set HOTFEED_EXECUTABLE to its path.")
  return()
endif()

if(NOT TARGET hotfeed::hotfeed)
  add_executable(hotfeed::hotfeed IMPORTED)
  set_property(TARGET hotfeed::hotfeed PROPERTY IMPORTED_LOCATION "${HOTFEED_EXECUTABLE}")
endif()

# Functions keep the policies of the place where they are defined.
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/hotfeed-flags.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/hotfeed-steps.cmake")
cmake_policy(POP)
