tuned_program_part(tuned_launch
  admin_link.cpp allocation.cpp cluster_file.cpp kit.cpp launcher.cpp ray_file.cpp scaler.cpp
  scaling.cpp scripts.cpp shell.cpp slurm.cpp)
tuned_embed(tuned_launch daemon_script daemon.sh)
target_link_libraries(tuned_launch PUBLIC tuned_file PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)
