set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The library finds its own programs in this folder beside itself, built or installed.
set(TUNED_PROGRAMS_FOLDER tuned-cluster)
set(TUNED_LIBRARY_DIR ${PROJECT_BINARY_DIR}/lib)

# Gives `target` the project's warnings, and lets it include "net/loop.hpp" and the like.
function(tuned_own_target target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
    -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
    -Wno-missing-field-initializers # Designated initializers leave members out on purpose.
    $<$<BOOL:${TUNED_STRICT}>:-Werror>)
endfunction()

# Reading these takes half of the time to compile a file, so they are precompiled.
set(tuned_slow_headers
  <algorithm> <atomic> <chrono> <deque> <filesystem> <functional> <map> <memory> <mutex> <optional>
  <set> <span> <string> <thread> <unordered_map> <variant> <vector>)
set(tuned_tune_headers <fmt/format.h> <tune/proto/tune.pb.h> <tuned/tune.hpp>)

# Code of the library or of the `tuned` program. All sources in and below a folder such as
# runtime/head are compiled as one, which halves the time. So a name that is local to a file must be
# unique there. With the tests, each subfolder is a batch of its own, so that an edit costs less.
function(tuned_product_code target)
  tuned_own_target(${target})
  target_compile_options(${target} PRIVATE ${tuned_product_options})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
    get_filename_component(folder ${path} DIRECTORY)
    if(NOT TUNED_BUILD_TESTS)
      string(REGEX MATCH "^net|^[^/]+/[^/]+" folder ${folder})
    endif()
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Sets `variable` to all sources in and below the given folders. A file named NAME_main.cpp starts a
# program of its own, and is left out.
function(tuned_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  list(FILTER found EXCLUDE REGEX "_main\\.cpp$")
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# One layer of the shared library, from those folders.
function(tuned_layer target)
  tuned_sources(sources ${ARGN})
  add_library(${target} OBJECT ${sources})
  tuned_product_code(${target})
  target_precompile_headers(${target} PRIVATE ${tuned_slow_headers})
  target_compile_options(${target} PRIVATE
    -fvisibility-inlines-hidden $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
endfunction()

# A part of the `tuned` program alone, so that users' programs load none of what it links.
function(tuned_program_part target)
  tuned_sources(sources ${ARGN})
  add_library(${target} STATIC ${sources})
  tuned_product_code(${target})
  target_precompile_headers(${target} PRIVATE ${tuned_slow_headers} <fmt/format.h>)
  target_link_libraries(${target} PUBLIC tuned::tuned fmt::fmt protobuf::libprotobuf
    PRIVATE PkgConfig::re2)
endfunction()

# An object library of the messages in the given .proto files of the current folder.
function(tuned_messages target)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_library(${target} OBJECT)
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    string(REGEX REPLACE "\\.proto$" ".pb" stem ${generated}/${path})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc --cpp_out=${generated} -I${PROJECT_SOURCE_DIR} ${path}
      DEPENDS ${file} VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  target_include_directories(${target} SYSTEM PRIVATE ${generated})
  target_compile_options(${target} PRIVATE -fvisibility-inlines-hidden ${tuned_product_options})
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

# Gives `target` the function tuned::embedded::NAME(), which returns the files' joined text.
function(tuned_embed target name)
  set(source ${PROJECT_BINARY_DIR}/generated/${name}.cpp)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} "-DFILES=${ARGN}" -DSOURCE=${source} -P ${script}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} DEPENDS ${script} ${ARGN} VERBATIM)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -w SKIP_PRECOMPILE_HEADERS ON)
endfunction()
