// What tuned and raw ZeroMQ both carry between two hosts.
#pragma once

#include <cstddef>

namespace tuned::benchmarks {

constexpr std::size_t call_bytes = 64;
constexpr std::size_t calls_in_flight = 1000;
constexpr std::size_t bulk_bytes = 100'000'000;

}  // namespace tuned::benchmarks
