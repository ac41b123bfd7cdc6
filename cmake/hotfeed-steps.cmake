# hotfeed_optimize(TARGET [ARGS argument... | COMMAND program argument...] [DEPENDS file-or-target...]
#                  [WORKING_DIRECTORY directory] [RECORD_OPTIONS option...]
#                  [CONTEXT] [PROBES] [FLOW_SENSITIVE] [STALE] [UNIQUE_NAMES])
#
# Builds TARGET and the libraries that it links so that they can be profiled, and adds three targets:
#   TARGET-train      records a run of TARGET with ARGS, or of COMMAND
#   TARGET-profile    converts the recording to TARGET.pgo/profile
#   TARGET-optimized  builds the project again in TARGET.pgo/build, with the profile; TARGET.pgo/ gets a link to the result
# With -DHOTFEED_PROFILE_TARGET=FILE there are no steps, and TARGET itself is built with that profile.
function(hotfeed_optimize target)
  set(switches CONTEXT PROBES FLOW_SENSITIVE STALE UNIQUE_NAMES)
  set(lists ARGS COMMAND DEPENDS RECORD_OPTIONS)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${switches}" WORKING_DIRECTORY "${lists}")
  _hotfeed_check_call("${target}")

  # A list would lose empty arguments, and split or join those with semicolons, brackets or backslashes.
  set(program "")
  if(NOT DEFINED arg_COMMAND)
    set(program "${target}")
  endif()
  set(arguments "")
  set(keyword "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    set(word "${ARGV${index}}")
    if(word IN_LIST switches OR word IN_LIST lists OR word STREQUAL "WORKING_DIRECTORY")
      set(keyword "${word}")
    elseif(keyword MATCHES "^COMMAND$" AND program STREQUAL "")
      set(program "${word}")
    elseif(keyword MATCHES "^(ARGS|COMMAND)$")
      _hotfeed_shell_word("${word}" word)
      string(APPEND arguments " ${word}")
    endif()
  endforeach()

  set(options)
  foreach(option IN LISTS switches)
    if(arg_${option})
      string(TOLOWER "--${option}" option)
      string(REPLACE "_" "-" option "${option}")
      list(APPEND options "${option}")
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY HOTFEED_OPTIONS "${options}")

  set(home "${CMAKE_BINARY_DIR}/${target}.pgo")
  file(MAKE_DIRECTORY "${home}")
  if(HOTFEED_PROFILE_${target})
    _hotfeed_adopt_profile(${target} "${HOTFEED_PROFILE_${target}}" "${home}")
    _hotfeed_add_check(${target} "${home}")
  else()
    _hotfeed_add_training(${target} "${home}" "${program}" "${arguments}")
    _hotfeed_add_rebuild(${target} "${home}")
  endif()

  # Only at the end is it known what each target links.
  get_property(is_scheduled GLOBAL PROPERTY HOTFEED_TARGETS SET)
  if(NOT is_scheduled)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _hotfeed_finish)
  endif()
  set_property(GLOBAL APPEND PROPERTY HOTFEED_TARGETS ${target})
endfunction()

# Sees the caller's arg_ variables.
function(_hotfeed_check_call target)
  if(NOT TARGET "${target}")
    message(FATAL_ERROR "hotfeed_optimize: '${target}' is not a target. Call it after add_executable or add_library.")
  endif()
  get_target_property(type ${target} TYPE)
  get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "hotfeed_optimize: unexpected '${arg_UNPARSED_ARGUMENTS}'. Put the program's arguments after ARGS.")
  elseif(DEFINED arg_ARGS AND DEFINED arg_COMMAND)
    message(FATAL_ERROR "hotfeed_optimize: give ARGS or COMMAND, not both.")
  elseif(NOT type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
    message(FATAL_ERROR "hotfeed_optimize: '${target}' is not a program or a shared library. Name the one that links it.")
  elseif(NOT type STREQUAL "EXECUTABLE" AND NOT DEFINED arg_COMMAND)
    message(FATAL_ERROR "hotfeed_optimize: '${target}' is a library. Give a COMMAND that uses it.")
  elseif(is_multi_config)
    message(FATAL_ERROR "hotfeed_optimize: '${CMAKE_GENERATOR}' is not supported. Use Ninja or Unix Makefiles.")
  endif()
endfunction()

# Quotes text for a script that file(GENERATE) writes.
function(_hotfeed_shell_word text result)
  if(text MATCHES "\\$<")
    # A generator expression may yield quotes, which mean nothing in a here-document.
    set(${result} "\"$(cat <<'HOTFEED_END'\n${text}\nHOTFEED_END\n)\"" PARENT_SCOPE)
  else()
    string(REPLACE "'" "'\\''" text "${text}")
    set(${result} "'${text}'" PARENT_SCOPE)
  endif()
endfunction()

# Sees the caller's arg_ variables. `arguments` are quoted for the shell.
function(_hotfeed_add_training target home program arguments)
  # As in add_test, the program may be a target's name.
  if(TARGET "${program}")
    list(APPEND arg_DEPENDS ${program})
    set(program "$<TARGET_FILE:${program}>")
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
  # In a custom command, even with VERBATIM, > would redirect and $(NAME) would be make's.
  _hotfeed_shell_word("${program}" program)
  _hotfeed_shell_word("${arg_WORKING_DIRECTORY}" directory)
  file(GENERATE OUTPUT "${home}/train.sh" CONTENT "CDPATH= cd -- ${directory} && exec \"$@\" ${program}${arguments}\n")

  set(convert_options)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND convert_options --format gcc)
  endif()
  if(arg_CONTEXT)
    list(APPEND arg_RECORD_OPTIONS -g)
    list(APPEND convert_options --context)
  endif()

  # A run that fails leaves a recording too, which must not pass for a finished step.
  add_custom_command(OUTPUT "${home}/perf.data"
    COMMAND /bin/sh "${home}/train.sh"
            "${HOTFEED_EXECUTABLE}" record --training ${arg_RECORD_OPTIONS} -o "${home}/unfinished.data" --
    COMMAND "${CMAKE_COMMAND}" -E rename "${home}/unfinished.data" "${home}/perf.data"
    DEPENDS ${target} "${home}/train.sh" ${arg_DEPENDS}
    COMMENT "Training ${target}" VERBATIM USES_TERMINAL)
  add_custom_target(${target}-train DEPENDS "${home}/perf.data")

  add_custom_command(OUTPUT "${home}/profile"
    COMMAND "${HOTFEED_EXECUTABLE}" convert ${convert_options} --skip-idle
            "$<GENEX_EVAL:$<TARGET_PROPERTY:${target},HOTFEED_BINARY_OPTIONS>>" -o "${home}/profile" "${home}/perf.data"
    DEPENDS "${home}/perf.data"
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}" # by which the profile finds its source in another checkout
    COMMENT "Making the profile of ${target}" VERBATIM COMMAND_EXPAND_LISTS)
  add_custom_target(${target}-profile DEPENDS "${home}/profile")
  add_dependencies(${target}-profile ${target}-train)
endfunction()

# The optimized build has a tree of its own, so that the trained one stays as it was recorded.
function(_hotfeed_add_rebuild target home)
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # This spelling shares the outer make's jobs.
    set(build "$(MAKE)" -C "${home}/build" hotfeed-result)
  else()
    set(build "${CMAKE_COMMAND}" --build "${home}/build" --target hotfeed-result)
  endif()
  add_custom_command(OUTPUT "${home}/build/hotfeed-configured"
    COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_SOURCE_DIR}" -B "${home}/build" -G "${CMAKE_GENERATOR}"
            -C "${CMAKE_BINARY_DIR}/hotfeed-settings.cmake" --log-level=WARNING
            "-DHOTFEED_PROFILE_${target}:FILEPATH=${home}/profile" "-DHOTFEED_RESULT:INTERNAL=${target}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${home}/build/hotfeed-configured"
    DEPENDS "${CMAKE_BINARY_DIR}/hotfeed-settings.cmake"
    COMMENT "Configuring the optimized ${target}" VERBATIM)
  add_custom_target(${target}-optimized COMMAND ${build} DEPENDS "${home}/build/hotfeed-configured"
                    COMMENT "Building the optimized ${target}" VERBATIM USES_TERMINAL)
  add_dependencies(${target}-optimized ${target}-profile)
endfunction()

# Compilers leave the profile out of their dependency files. A name made of its hash puts its content into the command.
function(_hotfeed_adopt_profile target given home)
  get_filename_component(given "${given}" ABSOLUTE BASE_DIR "${CMAKE_SOURCE_DIR}")
  if(NOT EXISTS "${given}" OR IS_DIRECTORY "${given}")
    message(FATAL_ERROR "HOTFEED_PROFILE_${target} names ${given}, which is not a file.")
  endif()
  file(SHA256 "${given}" hash)
  string(SUBSTRING "${hash}" 0 16 name)
  set(copy "${home}/${name}.prof")
  get_property(previous CACHE HOTFEED_COPY_${target} PROPERTY VALUE)
  if(previous AND NOT previous STREQUAL copy)
    file(REMOVE "${previous}" "${previous}.kept" "${previous}.kept.edited")
  endif()
  set(HOTFEED_COPY_${target} "${copy}" CACHE INTERNAL "")
  # This also makes CMake run again when the profile is newer than the build files.
  configure_file("${given}" "${copy}.kept" COPYONLY NO_SOURCE_PERMISSIONS)
  if(NOT EXISTS "${copy}")
    configure_file("${given}" "${copy}" COPYONLY NO_SOURCE_PERMISSIONS)
  endif()
  set_property(TARGET ${target} PROPERTY HOTFEED_PROFILE "${copy}")

  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()
  string(STRIP "${CMAKE_${language}_COMPILER} ${CMAKE_${language}_COMPILER_ARG1}" compiler)
  # For the scripts that run during the build. On their command lines, make would expand a path.
  file(WRITE "${home}/kept.cmake"
       "set(PROFILE [===[${given}]===])\nset(HASH ${hash})\nset(COPY [===[${copy}]===])\n"
       "set(CACHE_FILE [===[${CMAKE_BINARY_DIR}/CMakeCache.txt]===])\n"
       "set(HOTFEED [===[${HOTFEED_EXECUTABLE}]===])\nset(COMPILER [===[${compiler}]===])\n")
  add_custom_target(${target}-verify-profile
    COMMAND "${CMAKE_COMMAND}" "-DHOME=${home}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/hotfeed-verify.cmake"
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}" VERBATIM)
  add_dependencies(${target} ${target}-verify-profile)

  if("${HOTFEED_RESULT}" STREQUAL "${target}")
    add_custom_target(hotfeed-result COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_FILE:${target}>"
                                             "${CMAKE_BINARY_DIR}/../$<TARGET_FILE_NAME:${target}>" VERBATIM)
    add_dependencies(hotfeed-result ${target})
  endif()
endfunction()

# A compiler says nothing when a profile does not fit, so each new link is checked.
function(_hotfeed_add_check target home)
  file(GENERATE OUTPUT "${home}/binaries.cmake" CONTENT
       "set(BINARY_OPTIONS [===[$<GENEX_EVAL:$<TARGET_PROPERTY:${target},HOTFEED_BINARY_OPTIONS>>]===])\n")
  set(check "${CMAKE_COMMAND}" "-DHOME=${home}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/hotfeed-applied.cmake")
  get_target_property(directory ${target} SOURCE_DIR)
  if(directory STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_custom_command(TARGET ${target} POST_BUILD COMMAND ${check} VERBATIM)
  else()
    # Only a target's own directory can add to its link.
    add_custom_command(OUTPUT "${home}/checked" COMMAND ${check} COMMAND "${CMAKE_COMMAND}" -E touch "${home}/checked"
                       DEPENDS ${target} COMMENT "Checking the profile of ${target}" VERBATIM)
    add_custom_target(${target}-check-profile ALL DEPENDS "${home}/checked")
  endif()
endfunction()

# Writes this tree's settings for the optimized ones, apart from those that would make them share its outputs.
function(_hotfeed_save_settings)
  set(text "")
  get_cmake_property(names CACHE_VARIABLES)
  list(FILTER names EXCLUDE REGEX "_OUTPUT_(DIRECTORY|PATH)|^FETCHCONTENT_BASE_DIR$|^HOTFEED_PROFILE_")
  foreach(name IN LISTS names)
    get_property(type CACHE "${name}" PROPERTY TYPE)
    if(NOT type MATCHES "^(INTERNAL|STATIC)$")
      string(REPLACE UNINITIALIZED STRING type "${type}")
      string(APPEND text "set([===[${name}]===] [===[$CACHE{${name}}]===] CACHE ${type} \"\" FORCE)\n")
    endif()
  endforeach()
  set(path "${CMAKE_BINARY_DIR}/hotfeed-settings.cmake")
  file(WRITE "${path}.new" "${text}")
  execute_process(COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${path}.new" "${path}")
  file(REMOVE "${path}.new")
endfunction()

function(_hotfeed_finish)
  get_property(targets GLOBAL PROPERTY HOTFEED_TARGETS)
  # A library that several targets link is built for the first, so those with a profile lead.
  set(with_profile)
  set(without_profile)
  foreach(target IN LISTS targets)
    get_target_property(profile ${target} HOTFEED_PROFILE)
    if(profile)
      list(APPEND with_profile ${target})
    else()
      list(APPEND without_profile ${target})
    endif()
  endforeach()
  foreach(target IN LISTS with_profile without_profile)
    _hotfeed_apply_flags(${target})
  endforeach()
  _hotfeed_save_settings()
endfunction()
