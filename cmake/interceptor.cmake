# Builds the library that `hotfeed optimize` preloads, and puts its bytes into the program, which so stays one file.
# Run as a script, this writes those bytes as C.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${LIBRARY}" digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1,\n" bytes "${digits}")
  file(WRITE "${SOURCE}" "#include \"toolchain/optimize/interceptor_image.h\"\n"
    "const unsigned char interceptor_image[] = {\n${bytes}};\n"
    "const size_t interceptor_image_size = sizeof interceptor_image;\n")
  return()
endif()

add_library(interceptor MODULE toolchain/optimize/interceptor.c)
# It is loaded into other people's programs, which have no sanitizer's runtime.
target_compile_options(interceptor PRIVATE ${HOTFEED_WARNINGS} -fno-sanitize=all)
target_link_options(interceptor PRIVATE -fno-sanitize=all -s)
set(image ${PROJECT_BINARY_DIR}/embedded/interceptor_image.c)
add_custom_command(OUTPUT ${image} DEPENDS interceptor ${CMAKE_CURRENT_LIST_FILE} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:interceptor> -DSOURCE=${image} -P ${CMAKE_CURRENT_LIST_FILE})
target_sources(hotfeed_code PRIVATE ${image})
