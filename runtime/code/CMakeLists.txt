target_sources(tuned_runtime PRIVATE
  code_folder.cpp elf_file.cpp host_libraries.cpp install.cpp loaded_object.cpp own_code.cpp
  library_folders.cpp packing_list.cpp platform.cpp resolve.cpp)
