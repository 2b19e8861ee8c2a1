# Link evershard::static or evershard::shared. Each has the headers and the game's messages.
cmake_minimum_required(VERSION 3.20)
project(evershard VERSION {{version}} LANGUAGES C)

set(EVERSHARD_LIBRARY_DIR "" CACHE PATH "A folder with the built native library. If empty, Cargo builds it.")
set(EVERSHARD_RUST_TARGET "" CACHE STRING "The Rust target to build for. If empty, this machine's.")

if(EVERSHARD_LIBRARY_DIR)
  set(library_dir "${EVERSHARD_LIBRARY_DIR}")
else()
  string(JOIN / library_dir "${CMAKE_CURRENT_BINARY_DIR}" cargo ${EVERSHARD_RUST_TARGET} release)
endif()
set(static_file "${library_dir}/${CMAKE_STATIC_LIBRARY_PREFIX}evershard_c${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(shared_file "${library_dir}/${CMAKE_SHARED_LIBRARY_PREFIX}evershard_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(import_file "${library_dir}/${CMAKE_IMPORT_LIBRARY_PREFIX}evershard_c.dll${CMAKE_STATIC_LIBRARY_SUFFIX}")

add_library(evershard_c_static STATIC IMPORTED GLOBAL)
add_library(evershard_c_shared SHARED IMPORTED GLOBAL)
set_target_properties(evershard_c_static PROPERTIES IMPORTED_LOCATION "${static_file}")
set_target_properties(evershard_c_shared PROPERTIES IMPORTED_LOCATION "${shared_file}" IMPORTED_NO_SONAME TRUE)
if(WIN32)
  set_target_properties(evershard_c_shared PROPERTIES IMPORTED_LOCATION "${library_dir}/evershard_c.dll"
                                                      IMPORTED_IMPLIB "${import_file}")
  target_link_libraries(evershard_c_static INTERFACE advapi32 bcrypt crypt32 ncrypt ntdll userenv ws2_32)
elseif(APPLE)
  target_link_libraries(evershard_c_static INTERFACE "-framework CoreFoundation" "-framework Security")
else()
  find_package(Threads REQUIRED)
  target_link_libraries(evershard_c_static INTERFACE ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS} m)
endif()

if(NOT EVERSHARD_LIBRARY_DIR)
  find_program(EVERSHARD_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin")
  if(NOT EVERSHARD_CARGO)
    message(FATAL_ERROR "Install Rust from https://rustup.rs, or set EVERSHARD_LIBRARY_DIR to a built library.")
  endif()
  if(EVERSHARD_RUST_TARGET)
    set(target_flag --target ${EVERSHARD_RUST_TARGET})
  endif()
  add_custom_target(
    evershard_cargo
    COMMAND "${EVERSHARD_CARGO}" build --release -p evershard-c ${target_flag}
            --target-dir "${CMAKE_CURRENT_BINARY_DIR}/cargo"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/native"
    BYPRODUCTS "${static_file}" "${shared_file}" "${import_file}"
    USES_TERMINAL VERBATIM)
  add_dependencies(evershard_c_static evershard_cargo)
  add_dependencies(evershard_c_shared evershard_cargo)
endif()

foreach(kind static shared)
  add_library(evershard_${kind} STATIC EXCLUDE_FROM_ALL src/evershard_decode.c src/evershard_encode.c
                                                        src/evershard_messages.c)
  target_include_directories(evershard_${kind} PUBLIC include)
  target_compile_features(evershard_${kind} PRIVATE c_std_11)
  set_target_properties(evershard_${kind} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(evershard_${kind} PUBLIC evershard_c_${kind})
  add_library(evershard::${kind} ALIAS evershard_${kind})
endforeach()
