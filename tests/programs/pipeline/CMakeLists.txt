cmake_minimum_required(VERSION 3.16)
project(pipeline LANGUAGES C CXX)
find_package(hotfeed 0.1 REQUIRED)

add_executable(app main.cpp)
hotfeed_optimize(app ARGS 60000000 RECORD_OPTIONS --overhead 20 ${KIND})
add_subdirectory(parts)
target_link_libraries(app PRIVATE parts::mix idle)
