target_sources(tuned_runtime PRIVATE table.cpp text.cpp)
target_sources(tuned_runtime PRIVATE
  files/disk.cpp files/file_io.cpp files/files.cpp files/folder_walk.cpp files/remove_tree.cpp
  files/sparse.cpp files/tree.cpp)
