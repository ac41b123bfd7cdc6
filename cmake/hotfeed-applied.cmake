# Run after each link with a profile. It only warns: a build that the profile misses is slow, but correct.
include("${HOME}/kept.cmake")
include("${HOME}/binaries.cmake")
execute_process(COMMAND "${HOTFEED}" check "${COPY}" ${BINARY_OPTIONS} --min-applied 70
                OUTPUT_VARIABLE report ERROR_VARIABLE remarks RESULT_VARIABLE status)
# A link that strips leaves nothing to judge.
if(status EQUAL 3 AND NOT remarks MATCHES "has no debug info")
  string(REPLACE "\n" "\n  " report "${report}")
  message(WARNING "hotfeed: little of the profile applies. Record a new one in place of\n  ${PROFILE}\n  ${report}")
endif()
