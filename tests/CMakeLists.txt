hotfeed_dependency(cmocka cmocka.h libcmocka-dev)
# The system's Python comes first, because that is the one for which the distribution installs pytest.
find_program(HOTFEED_PYTHON python3 HINTS /usr/bin REQUIRED)
set(environment HOTFEED=$<TARGET_FILE:hotfeed> HOTFEED_TOOLS=${CMAKE_CURRENT_BINARY_DIR}
                HOTFEED_SHARED=${PROJECT_SOURCE_DIR}/../shared PYTHONDONTWRITEBYTECODE=1)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC hotfeed_code dep::cmocka)

# Each file in tools/ is a program that the command-line tests run.
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  target_link_options(${name} PRIVATE ${HOTFEED_QUICK_START})
endforeach()

file(GLOB units CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${units})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME unit/${name} COMMAND ${name})
  set_tests_properties(unit/${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS cli/*/test_*.py)
# One builds a program of its own and the other runs none of our C, so a second pass would only repeat them.
if(HOTFEED_SANITIZE)
  list(FILTER scripts EXCLUDE REGEX "/test_(install|scripts)\\.py$")
endif()
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME cli/${name} COMMAND ${HOTFEED_PYTHON} -m pytest -q -rs -p no:cacheprovider ${script})
  set_tests_properties(cli/${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
endforeach()

# What `make check` runs. These take seconds, and need only the group `check` of scripts/packages.txt.
list(TRANSFORM units REPLACE "^.*/(.*)\\.c$" "unit/\\1" OUTPUT_VARIABLE quick_units)
list(REMOVE_ITEM quick_units unit/test_handlers)
set(quick_scripts branch_stacks convert docs help inspect kinds limits loop_tests perf_script profile report scale views)
list(TRANSFORM quick_scripts PREPEND cli/test_)
set_tests_properties(${quick_units} ${quick_scripts} PROPERTIES LABELS quick)

# The longest test starts first, so that the others run beside it.
if(TEST cli/test_install)
  set_tests_properties(cli/test_install PROPERTIES COST 100)
endif()
