tuned_test(head_test
  giving_way_test.cpp head_test.cpp holding_back_test.cpp ledger_test.cpp scheduler_properties_test.cpp
  scheduler_test.cpp redial_test.cpp simulation.cpp)

add_library(old_libc MODULE old_libc.cpp)
tuned_test_code(old_libc)
tuned_test(fair_share_test fair_share_test.cpp)
add_dependencies(fair_share_test old_libc)
target_compile_definitions(fair_share_test PRIVATE TUNED_OLD_LIBC="$<TARGET_FILE:old_libc>")
