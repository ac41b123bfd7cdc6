# Run before each build. A profile that was moved or unpacked into place can be older than the build files, and then
# nothing else would notice it.
file(SHA256 "${PROFILE}" hash)
if(NOT hash STREQUAL HASH)
  file(TOUCH_NOCREATE "${CACHE_FILE}")
  message(FATAL_ERROR "The profile was replaced by an older file. Build again to use it: ${PROFILE}")
endif()
