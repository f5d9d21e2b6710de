add_custom_target(tuned_benchmarks)
add_dependencies(tuned_benchmarks tuned_cli)

# Usage: tuned_benchmark(NAME FILE... [LINKS LIBRARY...])
function(tuned_benchmark name)
  cmake_parse_arguments(arg "" "" LINKS ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  tuned_own_target(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  add_dependencies(tuned_benchmarks ${name})
endfunction()

tuned_benchmark(tuned_workloads process_tree.cpp workloads.cpp LINKS tuned::tuned)
tuned_benchmark(tuned_dataflow dataflow.cpp LINKS tuned::tuned)

tuned_benchmark(tuned_epochs search/epochs.cpp LINKS tuned::tuned perceptron)
tuned_benchmark(tuned_search
  search/main.cpp search/other_objectives.cpp search/shared_objectives.cpp LINKS tuned::tuned)

tuned_benchmark(tuned_ask_tell real/ask_tell.cpp LINKS tuned::tuned)

tuned_benchmark(tuned_job growth/job.cpp LINKS tuned::tuned)
tuned_benchmark(tuned_passing growth/passing.cpp LINKS tuned::tuned)
tuned_benchmark(tuned_usage growth/usage.cpp)

tuned_benchmark(tuned_calls floor/calls.cpp LINKS tuned::tuned)
tuned_benchmark(tuned_raw floor/raw.cpp LINKS PkgConfig::zmq)
tuned_benchmark(tuned_machine floor/machine.cpp)

tuned_benchmark(tuned_loads process_tree.cpp scale/loads.cpp LINKS tuned::tuned)
foreach(name light_nodes placing)
  tuned_benchmark(tuned_${name} scale/${name}.cpp LINKS tuned::tuned protobuf::libprotobuf)
endforeach()
