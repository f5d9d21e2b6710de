tuned_layer(tuned_net
  address.cpp awake_clock.cpp cores.cpp dial.cpp handshakes.cpp keys.cpp link_limits.cpp
  listener.cpp loop.cpp loop_link.cpp polling.cpp system_limits.cpp thread.cpp wire.cpp
  local/hello.cpp local/inbox.cpp local/local_acceptor.cpp local/local_link.cpp local/outbox.cpp
  local/ring.cpp
  relay/cut_watch.cpp tcp/tcp_activity.cpp
  relay/fallback_link.cpp relay/relayed_link.cpp relay/switchboard.cpp
  tcp/context.cpp tcp/tcp_acceptor.cpp tcp/tcp_dialler.cpp tcp/tcp_link.cpp tcp/tcp_socket.cpp)
target_link_libraries(tuned_net PUBLIC PkgConfig::zmq PkgConfig::sodium Threads::Threads)
