# Run before each build. A profile that was moved or unpacked into place can be older than the build files, and then
# nothing else would notice it.
include("${HOME}/kept.cmake")
file(SHA256 "${PROFILE}" hash)
if(NOT hash STREQUAL HASH)
  file(TOUCH_NOCREATE "${CACHE_FILE}")
  message(FATAL_ERROR "The profile was replaced by an older file. Build again to use it: ${PROFILE}")
endif()

# The compiler's copy follows edits to the source under one name, so that only the edited files are compiled again.
execute_process(COMMAND "${HOTFEED}" flags --compiler "${COMPILER}" --quote --use "${COPY}.kept"
                OUTPUT_VARIABLE line COMMAND_ERROR_IS_FATAL ANY)
set(fitting "${COPY}.kept")
if(line MATCHES "\\.prof\\.kept\\.edited")
  string(APPEND fitting ".edited")
endif()
execute_process(COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${fitting}" "${COPY}" COMMAND_ERROR_IS_FATAL ANY)
