set(libraries tuned::tuned GTest::gmock GTest::gtest_main fmt::fmt protobuf::libprotobuf)

# The program NAME_test. The bugs that are planted after this call go into copies of it.
macro(simulation name)
  set(parts ${name}_parts)
  add_library(${parts} OBJECT ${ARGN})
  tuned_test_code(${parts})
  target_compile_options(${parts} PRIVATE -fPIC)
  target_precompile_headers(${parts} REUSE_FROM tuned_test_headers)
  target_link_libraries(${parts} PRIVATE ${libraries})
  tuned_test(${name}_test $<TARGET_OBJECTS:${parts}>)
endmacro()

# A test that the simulation reports `promise` as broken, once `right` is `wrong` in `file`. The
# library's calls stay within it, so the program gets its own copy of that file, and of the further
# sources through which the simulation reaches it.
function(planted_bug name file right wrong promise)
  set(original ${PROJECT_SOURCE_DIR}/${file})
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${copy} DEPENDS ${original} plant.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -Doriginal=${original} -Dcopy=${copy} "-Dright=${right}"
            "-Dwrong=${wrong}" -P ${CMAKE_CURRENT_SOURCE_DIR}/plant.cmake)
  add_executable(${name} ${copy} ${ARGN} $<TARGET_OBJECTS:${parts}>)
  tuned_test_code(${name})
  target_link_libraries(${name} PRIVATE ${libraries})
  add_dependencies(${name} tuned_cli)
  add_test(NAME Simulation.${name} COMMAND ${name} --gtest_filter=*KeepsEveryPromise*)
  set_tests_properties(Simulation.${name} PROPERTIES TIMEOUT ${test_timeout_s}
    ENVIRONMENT_MODIFICATION "TUNED_SEEDS=unset:;TUNED_CLUSTER=unset:"
    PASS_REGULAR_EXPRESSION "broken: ${promise}")
endfunction()

simulation(simulation
  giver.cpp holder.cpp keeper.cpp node.cpp program.cpp saver.cpp search.cpp simulation_test.cpp
  story.cpp tenant.cpp world.cpp)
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

simulation(flow_simulation calls_test.cpp channel_test.cpp lineage_test.cpp)
planted_bug(CatchesALineageThatUsesUpNoRetry runtime/client/flow/lineage.cpp
  "std::exchange(recipe->retries_left, 0) - 1" "recipe->retries_left"
  "work runs no more often than it may")
planted_bug(CatchesALaneThatMovesOnPastALostInput runtime/client/flow/dependent_work.cpp
  "is_ordered && next.may_be_sent_again()" "is_ordered && false"
  "a lost result is made again while its task has retries")
planted_bug(CatchesAChannelThatLendsPastABatch runtime/client/channels/channel_queue.cpp
  "!values_.empty() && !has_batch_out_" "!values_.empty()" "a sender's values come in order")
planted_bug(CatchesACancelledCallThatRuns runtime/worker/cancellations.cpp
  "dropped_.insert(call).second" "true" "a cancelled call never runs")
planted_bug(CatchesAnAnswerThatLeavesBeforeItsSave runtime/worker/held_answers.cpp
  "take_up_to(version)" "take_up_to(version_)" "an answer shows only what is saved")
