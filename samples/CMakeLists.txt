# cmake -S samples -B out -DCMAKE_BUILD_TYPE=Release -Dhotfeed_DIR="$PWD/build"
# cmake --build out --target interpreter-optimized
# out/interpreter.pgo/interpreter samples/workload.txt
cmake_minimum_required(VERSION 3.20)
project(interpreter LANGUAGES C)

add_executable(interpreter interpreter.c)

find_package(hotfeed REQUIRED)
hotfeed_optimize(interpreter ARGS workload.txt DEPENDS workload.txt)
