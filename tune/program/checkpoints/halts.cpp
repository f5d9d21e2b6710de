#include "tune/program/checkpoints/halts.hpp"

#include <algorithm>
#include <ranges>

#include "tune/program/checkpoints/save_order.hpp"

namespace tuned::program {

void Halts::note_resumed() { usual_s_ = latency_s; }

void Halts::on_iteration(double line_s, double next_line_s) {
  if (hidden(line_s, next_line_s).empty())
    usual_s_ += (next_line_s - line_s - usual_s_) / ++iterations_;
  std::erase_if(halts_, [=](const Halt& halt) { return halt.time_s < next_line_s; });
}

std::vector<Halts::Halt> Halts::hidden(double line_s, double next_line_s) const {
  const double seen_s = next_line_s - line_s;
  // In a longer iteration, enough training shows to tell which line a save is near.
  if (usual_s_ < latency_s || seen_s >= std::min(usual_s_ / 2, 2 * latency_s)) return {};
  std::vector<Halt> parts;
  double halted_s = 0;
  double missing_s = usual_s_ - seen_s;
  // The latest first: a halt that comes before the training has begun hides none of it.
  for (const Halt& halt : std::views::reverse(halts_)) {
    if (halt.time_s < line_s || halt.time_s >= next_line_s) continue;
    halted_s += halt.length_s;
    parts.push_back({halt.time_s, std::min(halt.length_s, missing_s)});
    missing_s -= parts.back().length_s;
  }
  return seen_s + halted_s >= std::max(usual_s_ / 2, latency_s) ? parts : std::vector<Halt>();
}

double length_of(const std::vector<Halts::Halt>& halts) {
  double length_s = 0;
  for (const Halts::Halt& halt : halts) length_s += halt.length_s;
  return length_s;
}

}  // namespace tuned::program
