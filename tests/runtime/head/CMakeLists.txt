tuned_test(head_test
  head_test.cpp scheduler/giving_way_test.cpp scheduler/holding_back_test.cpp
  scheduler/scheduler_properties_test.cpp scheduler/scheduler_test.cpp simulation.cpp
  state/ledger_test.cpp)

add_library(old_libc MODULE scheduler/programs/old_libc.cpp)
tuned_test_code(old_libc)
tuned_test(fair_share_test scheduler/fair_share_test.cpp)
add_dependencies(fair_share_test old_libc)
target_compile_definitions(fair_share_test PRIVATE TUNED_OLD_LIBC="$<TARGET_FILE:old_libc>")

tuned_test(reference_logic_test references/head_test.cpp references/logic_test.cpp)
