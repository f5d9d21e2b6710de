add_library(simulation_parts OBJECT
  giver.cpp holder.cpp keeper.cpp node.cpp program.cpp saver.cpp search.cpp simulation_test.cpp
  story.cpp tenant.cpp world.cpp)
tuned_test_code(simulation_parts)
target_compile_options(simulation_parts PRIVATE -fPIC)
target_precompile_headers(simulation_parts REUSE_FROM tuned_test_headers)
set(libraries tuned::tuned GTest::gmock GTest::gtest_main fmt::fmt protobuf::libprotobuf)
target_link_libraries(simulation_parts PRIVATE ${libraries})
tuned_test(simulation_test $<TARGET_OBJECTS:simulation_parts>)

# A test that the simulation reports `promise` as broken, once `right` is `wrong` in `file`. The
# library's calls stay within it, so the program gets its own copy of that file, and of the further
# sources through which the simulation reaches it.
function(planted_bug name file right wrong promise)
  set(original ${PROJECT_SOURCE_DIR}/${file})
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${copy} DEPENDS ${original} plant.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -Doriginal=${original} -Dcopy=${copy} "-Dright=${right}"
            "-Dwrong=${wrong}" -P ${CMAKE_CURRENT_SOURCE_DIR}/plant.cmake)
  add_executable(${name} ${copy} ${ARGN} $<TARGET_OBJECTS:simulation_parts>)
  tuned_test_code(${name})
  target_link_libraries(${name} PRIVATE ${libraries})
  add_test(NAME Simulation.${name} COMMAND ${name} --gtest_filter=*KeepsEveryPromise*)
  set_tests_properties(Simulation.${name} PROPERTIES TIMEOUT ${test_timeout_s}
    ENVIRONMENT_MODIFICATION TUNED_SEEDS=unset: PASS_REGULAR_EXPRESSION "broken: ${promise}")
endfunction()

set(head ${PROJECT_SOURCE_DIR}/runtime/head/head.cpp)
planted_bug(CatchesAHeadThatForgetsWhatItsWorkersHold runtime/head/controllers/recovery.cpp
  "regrant(pool, from_proto(saved.amounts())" "regrant(pool, Amounts()"
  "no node grants more than it has" ${head})
planted_bug(CatchesAHeadThatLetsAnyoneCloseAScope runtime/head/controllers/request_handler.cpp
  "peer.scopes.erase(message.close_scope()) == 0" "!peer.scopes.erase(message.close_scope()) && false"
  "no scope touches another" ${head})
planted_bug(CatchesATrialThatKeepsRowsBeyondItsCheckpoint tune/experiment/trial/trial_life.cpp
  "start.set_iteration(checkpoint_)" "start.set_iteration(checkpoint_ + (checkpoint_ > 0))"
  "each result is there once")
planted_bug(CatchesAHeadThatForgetsTheCallsOfALostSender runtime/head/head.cpp
  "references_.note_introductions(actions)" "static_cast<void>(actions)"
  "no object is freed while it is held")
