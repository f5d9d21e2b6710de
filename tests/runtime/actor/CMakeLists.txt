tuned_test(actor_test actor_test.cpp)
