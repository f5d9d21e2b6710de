add_subdirectory(proto)

tuned_layer(tuned_runtime proto/amounts.cpp proto/convert.cpp)
target_include_directories(tuned_runtime PUBLIC include)
target_precompile_headers(tuned_runtime PRIVATE ${tuned_protobuf_headers})
target_link_libraries(tuned_runtime
  PUBLIC tuned_net tuned_runtime_messages tuned_caf cereal::cereal fmt::fmt spdlog::spdlog
         ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json SQLite::SQLite3 ${UTF8PROC_LIBRARY})

foreach(part base client code head node process quota remote store worker)
  add_subdirectory(${part})
endforeach()
