#include "tune/program/checkpoints/output_history.hpp"

#include "runtime/base/text.hpp"

namespace tuned::program {

void OutputHistory::look(SaveWatch::Stamps files, const Clock& time_of) {
  for (const auto& [file, stamp] : files) {
    const double time_s = time_of(stamp.age_s());
    if (time_s < -save_gap_s || is_named_as_a_log(file)) continue;  // From an earlier attempt.
    const auto known = files_.find(file);
    if (known != files_.end() && !stamp.is_written_since(known->second)) continue;
    history_.on_save(file, {time_s, time_s});
    const double first_s = first_saved_s_.try_emplace(without_digits(file), time_s).first->second;
    const bool has_grown = known != files_.end() && stamp.has_grown_from(known->second);
    if (!has_grown && std::abs(time_s - first_s) > latency_s) resaved_file_ = file;
  }
  files_ = std::move(files);
}

}  // namespace tuned::program
