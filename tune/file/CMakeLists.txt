tuned_program_part(tuned_file
  absent_parameters.cpp anchor_paths.cpp check_gpus.cpp check_placeholders.cpp document.cpp
  field.cpp outside_files.cpp presence.cpp quantities.cpp read_algorithms.cpp
  read_command.cpp read_domain.cpp read_files.cpp read_options.cpp read_space.cpp search_file.cpp
  shipment.cpp values.cpp)
target_link_libraries(tuned_file PUBLIC tuned_command PRIVATE PkgConfig::yaml)
