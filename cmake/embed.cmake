# Lets a target's sources include text files as C strings. For the file emit/page.js:
#
#     static const char script[] = {
#     #include "emit/page.js.inc"
#     };
#
# This happens when CMake configures, so that linters find the includes without a build.
function(hotfeed_embed target)
  set(folder ${PROJECT_BINARY_DIR}/embedded)
  foreach(source ${ARGN})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    file(READ ${source} digits HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1',\n" characters "${digits}")
    file(CONFIGURE OUTPUT ${folder}/${name}.inc CONTENT "@characters@0\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  endforeach()
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
