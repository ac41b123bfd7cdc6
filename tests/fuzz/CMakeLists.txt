# Each fuzz_NAME.c is a libFuzzer program, seeded by the function NAME in seeds.py. The other files are shared.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
file(GLOB shared CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM shared ${targets})
add_library(fuzzing STATIC ${shared})
target_compile_options(fuzzing PUBLIC ${HOTFEED_WARNINGS})
target_link_libraries(fuzzing PUBLIC hotfeed_code)

foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE fuzzing)
endforeach()
