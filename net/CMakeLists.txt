tuned_layer(tuned_net .)
target_link_libraries(tuned_net PUBLIC PkgConfig::zmq PkgConfig::sodium Threads::Threads)
