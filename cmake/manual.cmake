# Writes the manual page and the shells' completions with a program that links the option tables.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "The manual page and completions are left out. Set CMAKE_CROSSCOMPILING_EMULATOR to get them.")
  return()
endif()

file(GLOB generator_sources CONFIGURE_DEPENDS cli/generate/*.c)
add_executable(hotfeed_generate ${generator_sources})
target_compile_options(hotfeed_generate PRIVATE ${HOTFEED_WARNINGS})
target_link_libraries(hotfeed_generate PRIVATE hotfeed_code)
hotfeed_embed(hotfeed_generate ${PROJECT_SOURCE_DIR}/cli/generate/completion.bash
              ${PROJECT_SOURCE_DIR}/cli/generate/manual_end.man)

# This follows SOURCE_DATE_EPOCH, so that builds can be reproduced.
string(TIMESTAMP manual_date "%Y-%m-%d" UTC)
set(HOTFEED_GENERATED ${PROJECT_BINARY_DIR}/generated)
set(generated_files ${HOTFEED_GENERATED}/hotfeed.1 ${HOTFEED_GENERATED}/hotfeed.bash ${HOTFEED_GENERATED}/_hotfeed)
add_custom_command(OUTPUT ${generated_files} DEPENDS hotfeed_generate VERBATIM
  COMMAND ${CMAKE_COMMAND} -E make_directory ${HOTFEED_GENERATED}
  COMMAND hotfeed_generate ${manual_date} ${generated_files})
add_custom_target(hotfeed_manual DEPENDS ${generated_files})
# Building the target hotfeed is then enough for `cmake --install`.
add_dependencies(hotfeed hotfeed_manual)
