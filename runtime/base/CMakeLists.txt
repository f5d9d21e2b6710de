target_sources(tuned_runtime PRIVATE table.cpp text.cpp)
target_sources(tuned_runtime PRIVATE
  files/disk.cpp files/file_error.cpp files/file_io.cpp files/files.cpp files/folder_walk.cpp
  files/remove_tree.cpp files/tree.cpp)
