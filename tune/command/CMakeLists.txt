file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
tuned_program_part(tuned_command ${sources})
target_link_libraries(tuned_command PRIVATE Boost::headers nlohmann_json::nlohmann_json)
