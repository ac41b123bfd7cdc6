# Builds the library that `hotfeed optimize` preloads and the program that `hotfeed doctor --verify` records, and puts
# their bytes into hotfeed, which so stays one file. Run as a script, this writes such bytes as C.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${BINARY}" digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1,\n" bytes "${digits}")
  file(WRITE "${SOURCE}" "#include \"${HEADER}\"\n"
    "const unsigned char ${NAME}_image[] = {\n${bytes}};\n"
    "const size_t ${NAME}_image_size = sizeof ${NAME}_image;\n")
  return()
endif()

# The header declares TARGET_image and TARGET_image_size.
function(hotfeed_image target header)
  set(image ${PROJECT_BINARY_DIR}/embedded/${target}_image.c)
  add_custom_command(OUTPUT ${image} DEPENDS ${target} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNAME=${target} -DHEADER=${header} -DBINARY=$<TARGET_FILE:${target}> -DSOURCE=${image}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  target_sources(hotfeed_code PRIVATE ${image})
endfunction()

add_library(interceptor MODULE toolchain/optimize/interceptor.c)
# It is loaded into other people's programs, which have no sanitizer's runtime.
target_compile_options(interceptor PRIVATE ${HOTFEED_WARNINGS} -fno-sanitize=all)
target_link_options(interceptor PRIVATE -fno-sanitize=all -s)
hotfeed_image(interceptor toolchain/optimize/interceptor_image.h)

add_subdirectory(verify/workload)
hotfeed_image(workload verify/workload/image.h)
