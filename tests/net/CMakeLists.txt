add_executable(link_peer programs/link_peer.cpp)
tuned_test_code(link_peer)
target_link_libraries(link_peer PRIVATE tuned_library)

tuned_test(net_test cores_test.cpp link_test.cpp local/shared_memory_test.cpp loop_test.cpp
  relay/relay_test.cpp transport_test.cpp)
target_compile_definitions(net_test PRIVATE LINK_PEER="$<TARGET_FILE:link_peer>")
add_dependencies(net_test link_peer)
