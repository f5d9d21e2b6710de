tuned_test(values_test round_trip_test.cpp users_types_test.cpp entries_test.cpp)
tuned_test(handles_test handles_test.cpp)
