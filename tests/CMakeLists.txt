find_package(GTest REQUIRED)
include(GoogleTest)
find_package(rapidcheck REQUIRED)

set(test_timeout_s 120)
if(TUNED_REPORTS)
  set(test_timeout_s 600) # Under the sanitizers, each process takes many times as long to start.
endif()

# Tests are not optimized, which halves the time to build them, and warnings do not stop them.
function(tuned_test_code target)
  set(TUNED_STRICT OFF)
  tuned_own_target(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# Precompiled once for all tests.
add_library(tuned_test_headers OBJECT support/no_code.cpp)
tuned_test_code(tuned_test_headers)
target_link_libraries(tuned_test_headers PRIVATE GTest::gmock)
target_precompile_headers(tuned_test_headers PRIVATE
  ${tuned_slow_headers} <fstream> <cereal/cereal.hpp> <gmock/gmock.h>)

# A GoogleTest program that may include internal headers. Each TEST runs in a process of its own,
# and never on a cluster that the developer's TUNED_CLUSTER names. Usage:
#   tuned_test(NAME FILE... [PROPERTIES TEST_PROPERTY VALUE...])
function(tuned_test name)
  cmake_parse_arguments(arg "" "" PROPERTIES ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  tuned_test_code(${name})
  target_link_libraries(${name} PRIVATE
    tuned_test_support tuned::tuned GTest::gmock GTest::gtest_main rapidcheck
    tuned_caf protobuf::libprotobuf spdlog::spdlog fmt::fmt PkgConfig::zmq PkgConfig::sodium
    SQLite::SQLite3 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
  target_precompile_headers(${name} REUSE_FROM tuned_test_headers)
  target_compile_options(${name} PRIVATE -fPIC) # As those headers were.
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  add_dependencies(${name} tuned_cli)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT ${test_timeout_s} ENVIRONMENT_MODIFICATION TUNED_CLUSTER=unset:
               ${arg_PROPERTIES})
endfunction()

# The same, for tests that only `./dev test --all` runs: those that need servers, or take minutes.
function(tuned_second_tier_test name)
  tuned_test(${name} ${ARGN} PROPERTIES LABELS second_tier FIXTURES_REQUIRED installed TIMEOUT 2400)
  target_link_libraries(${name} PRIVATE tuned_test_hosts)
endfunction()

# Each TEST of the program NAME runs again as TEST.SUFFIX, with the command in WRAPPER before it.
function(tuned_test_again name suffix wrapper)
  # The list is made by hand: gtest_discover_tests cannot put a program before a test's.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_${suffix}.cmake)
  file(GENERATE OUTPUT ${script} CONTENT "
    foreach(test IN LISTS ${name}_TESTS)
      add_test(\${test}.${suffix} ${wrapper} [[$<TARGET_FILE:${name}>]] --gtest_filter=\${test})
      set_tests_properties(\${test}.${suffix} PROPERTIES TIMEOUT ${test_timeout_s}
        FAIL_REGULAR_EXPRESSION [[Running 0 tests]] SKIP_REGULAR_EXPRESSION [=[\\[  SKIPPED \\]]=])
    endforeach()\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# Nothing runs beside those TESTs of the program NAME that match PATTERN.
function(tuned_test_alone name pattern)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_alone.cmake)
  file(GENERATE OUTPUT ${script} CONTENT "
    set(alone \${${name}_TESTS})
    list(FILTER alone INCLUDE REGEX [[${pattern}]])
    set_tests_properties(\${alone} PROPERTIES RUN_SERIAL ON)\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# The same as tuned_test, and each TEST runs again as NAME.on_daemons, on a head with two nodes of its own.
function(tuned_cluster_test name)
  tuned_test(${name} ${ARGN})
  add_dependencies(${name} with_cluster)
  tuned_test_again(${name} on_daemons "[[$<TARGET_FILE:with_cluster>]]")
endfunction()

# The same as tuned_test, and each TEST runs again as NAME.without_root, on an ordinary user's daemons.
function(tuned_users_test name)
  tuned_test(${name} ${ARGN})
  tuned_test_again(${name} without_root "[[${PROJECT_SOURCE_DIR}/tests/support/without_root.sh]]
    [[$<TARGET_FILE:tuned_cli>]] [[${TUNED_LIBRARY_DIR}]]")
endfunction()

# Every folder with a CMakeLists.txt is added from here, so none adds another.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CMakeLists.txt)
list(REMOVE_ITEM lists CMakeLists.txt system/stories/CMakeLists.txt) # That is an outside project.
foreach(list IN LISTS lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
