target_sources(tuned_runtime PRIVATE
  cache_limit.cpp channel.cpp courier.cpp crew.cpp database.cpp eviction_order.cpp
  fetcher.cpp file_cache.cpp hash.cpp names.cpp object_shelf.cpp object_upload.cpp
  recent_memory.cpp scope_folder.cpp
  scratch.cpp spill_order.cpp store_client.cpp store_server.cpp store_session.cpp system_files.cpp
  disk_quota.cpp)
target_sources(tuned_runtime PRIVATE database_header.cpp object_mover.cpp)
