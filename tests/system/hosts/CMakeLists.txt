# Users' programs, which the tests copy to one host.
foreach(program caller climber confidant courier leaver piper tenant weaver)
  add_executable(hosts_${program} programs/${program}.cpp)
  tuned_test_code(hosts_${program})
  target_link_libraries(hosts_${program} PRIVATE tuned::tuned)
  set_target_properties(hosts_${program} PROPERTIES OUTPUT_NAME ${program})
  list(APPEND programs hosts_${program})
endforeach()

set(package ${PROJECT_BINARY_DIR}/tests/system/package)
add_library(tuned_test_hosts STATIC host.cpp host_cluster.cpp network.cpp processes.cpp)
tuned_test_code(tuned_test_hosts)
target_link_libraries(tuned_test_hosts PRIVATE
  tuned_test_support GTest::gmock fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(tuned_test_hosts PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}"
  INSTALLED_PREFIX="${package}/prefix" TUNED_IN_PREFIX="${CMAKE_INSTALL_BINDIR}/tuned"
  BUILT_LIBRARIES="${TUNED_LIBRARY_DIR}" PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/"
  REPORTS="${TUNED_REPORTS}")

tuned_test(hosts_test links_test.cpp network_test.cpp secret_test.cpp soak_test.cpp
  PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 300)
target_link_libraries(hosts_test PRIVATE tuned_test_hosts)
add_dependencies(hosts_test ${programs})

tuned_test(cuts_test cuts_test.cpp PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 300)
target_link_libraries(cuts_test PRIVATE tuned_test_hosts)
add_dependencies(cuts_test hosts_caller hosts_leaver)

tuned_test(chaos_test chaos_cluster.cpp chaos_plan.cpp chaos_test.cpp
  PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 900)
target_link_libraries(chaos_test PRIVATE tuned_test_hosts)
target_compile_definitions(chaos_test PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
add_dependencies(chaos_test hosts_climber hosts_piper hosts_weaver)

tuned_test(hosts_stories_test stories_test.cpp PROPERTIES FIXTURES_REQUIRED stories)
target_link_libraries(hosts_stories_test PRIVATE tuned_test_hosts)
target_compile_definitions(hosts_stories_test PRIVATE STORIES="${package}/stories/")
tuned_test_alone(hosts_stories_test FreedObjects) # It measures the machine's shared memory.

tuned_test(hosts_python_test python_test.cpp PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 300)
target_link_libraries(hosts_python_test PRIVATE tuned_test_hosts)
target_compile_definitions(hosts_python_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
