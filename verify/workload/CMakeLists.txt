# The workload keeps its shape and its debug info however hotfeed is built. So of the builder's flags it takes only
# those that choose the machine or the linker, or that make the build reproducible.
string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
foreach(variable CMAKE_C_FLAGS CMAKE_C_FLAGS_${type} CMAKE_EXE_LINKER_FLAGS CMAKE_EXE_LINKER_FLAGS_${type})
  separate_arguments(flags UNIX_COMMAND "${${variable}}")
  list(FILTER flags INCLUDE REGEX
       "^(-m(arch|cpu|abi)=|-[BL].|--(target|sysroot)=|-fuse-ld=|-f[a-z]+-prefix-map=|-static$|-Wl,-+dynamic-linker[=,])")
  list(JOIN flags " " ${variable})
endforeach()
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")

add_executable(workload main.c)
set_target_properties(workload PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_options(workload PRIVATE ${HOTFEED_WARNINGS} -O1 -g)
target_link_options(workload PRIVATE -Wl,--build-id)
