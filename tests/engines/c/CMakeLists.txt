# WRITTEN is a folder with what `sdk c` wrote in sdk/, and the tests' own messages in extra/.
cmake_minimum_required(VERSION 3.20)
project(engine_tests LANGUAGES C CXX)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-g -Wall -Wextra -Wpedantic -Wconversion -Werror -fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)
add_subdirectory(${WRITTEN}/sdk sdk)

add_executable(play play.c)
target_link_libraries(play evershard::shared)

add_executable(manual ${WRITTEN}/manual/main.c)
target_link_libraries(manual evershard::shared)

# Its evershard_messages.h is found before the sample game's.
add_executable(cpp main.cpp ${WRITTEN}/extra/src/evershard_messages.c)
target_include_directories(cpp BEFORE PRIVATE ${WRITTEN}/extra/include)
target_link_libraries(cpp evershard::static)
