#include "tune/storage/tables/event_file.hpp"

#include <array>
#include <bit>
#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <cstdint>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/text.hpp"
#include "tune/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/tensorboard.pb.h"
#include "tune/storage/tables/holds.hpp"

namespace tuned::tune::detail {
namespace {

using tensorboard::Event;

/// TensorBoard merges the event files of a folder, and the trial's own may have a "loss" too.
constexpr const char* tag_prefix = "tuned/";

template <class Number>
void append_little_endian(Number number, std::string& bytes) {
  const auto little =
      std::bit_cast<std::array<char, sizeof number>>(boost::endian::native_to_little(number));
  bytes.append(little.data(), little.size());
}

/// Appends the masked CRC-32C of all that follows `start`.
void append_checksum(std::size_t start, std::string& bytes) {
  constexpr std::uint32_t castagnoli = 0x1edc6f41;
  constexpr int mask_rotation = 15;
  constexpr std::uint32_t mask_offset = 0xa282ead8;
  boost::crc_optimal<32, castagnoli, UINT32_MAX, UINT32_MAX, true, true> crc;
  crc.process_bytes(bytes.data() + start, bytes.size() - start);
  const auto sum = static_cast<std::uint32_t>(crc.checksum());
  append_little_endian<std::uint32_t>(std::rotr(sum, mask_rotation) + mask_offset, bytes);
}

/// A TFRecord: the length and the message, each with its checksum.
void append_event(const Event& event, std::string& bytes) {
  const std::size_t length_start = bytes.size();
  append_little_endian<std::uint64_t>(event.ByteSizeLong(), bytes);
  append_checksum(length_start, bytes);
  const std::size_t event_start = bytes.size();
  event.AppendToString(&bytes);
  append_checksum(event_start, bytes);
}

void append_scalars(const proto::Iteration& row, std::string& bytes) {
  Event event;
  event.set_wall_time(row.timestamp());
  event.set_step(row.number());
  for (const proto::Metric& metric : row.metrics()) {
    tensorboard::Summary::Value& value = *event.mutable_summary()->add_value();
    value.set_tag(tag_prefix + as_utf8(metric.name()));
    value.set_simple_value(static_cast<float>(metric.value()));
  }
  append_event(event, bytes);
}

/// The HParams view sorts and filters a column by one type, and omits numbers that are not finite.
tensorboard::HParams::Value hparam_of(const Value& value, bool has_mixed_types) {
  tensorboard::HParams::Value hparam;
  const double number = value.as<double>().value_or(NAN);
  if (const auto flag = value.as<bool>(); flag && !has_mixed_types) {
    hparam.set_flag(*flag);
  } else if (std::isfinite(number) && !has_mixed_types) {
    hparam.set_number(number);
  } else {
    hparam.set_text(as_utf8(value.text()));
  }
  return hparam;
}

/// It has no summary of the experiment. TensorBoard would list only the parameters and metrics of
/// the first that it finds, and without one lists those of all trials.
std::string header_of(const ParamList& params, const std::set<std::string>& mixed_params) {
  std::string bytes;
  Event version;
  version.set_file_version("brain.Event:2");
  append_event(version, bytes);

  Event start;
  tensorboard::Summary::Value& summary = *start.mutable_summary()->add_value();
  summary.set_tag("_hparams_/session_start_info");
  tensorboard::Summary::PluginData& plugin = *summary.mutable_metadata()->mutable_plugin_data();
  plugin.set_plugin_name("hparams");
  tensorboard::HParams::SessionStart& session = *plugin.mutable_content()->mutable_session_start();
  for (const auto& [name, value] : from_proto(params)) {
    tensorboard::HParams::Entry& entry = *session.add_hparams();
    entry.set_name(as_utf8(name));
    *entry.mutable_value() = hparam_of(value, mixed_params.contains(name));
  }
  append_event(start, bytes);
  return bytes;
}

}  // namespace

EventFile::EventFile(Record& record, const proto::TrialRow& trial,
                     const std::filesystem::path& trial_dir, bool is_new)
    : record_(record),
      trial_id_(trial.id()),
      path_(trial_dir / events_name),
      header_(header_of(trial.params(), record.mixed_params())),
      exists_(!is_new && std::filesystem::exists(path_)),
      differs_(!is_new || trial.attempts() > 0) {}

void EventFile::add(const proto::Iteration& row) {
  differs_ = differs_ || row.amends();
  append_scalars(row, unwritten_);
}

void EventFile::drop_iterations_after(int iteration) {
  Event restart;
  restart.set_step(std::int64_t{iteration} + 1);
  restart.mutable_session_log()->set_status(Event::SessionLog::START);
  append_event(restart, unwritten_);
  append_event(restart, unwritten_);  // Readers ignore the first in a folder.
}

void EventFile::write() {
  if (!exists_ && differs_) return rewrite();
  if (!exists_) unwritten_.insert(0, header_);
  if (!unwritten_.empty()) OutputFile(path_, OutputFile::Keep::contents).write(unwritten_);
  exists_ = true;
  unwritten_.clear();
}

void EventFile::finish() {
  if (differs_) repair();
}

void EventFile::repair() {
  runtime::Hasher hasher;
  render([&hasher](std::string_view bytes) { hasher.add(bytes); });
  if (!holds(path_, hasher.finish())) rewrite();
}

void EventFile::render(const std::function<void(std::string_view)>& take) const {
  take(header_);
  record_.for_each_iteration(trial_id_, [&take](const proto::Iteration& row) {
    std::string bytes;
    append_scalars(row, bytes);
    take(bytes);
  });
}

void EventFile::rewrite() {
  Replacement file(path_);
  render([&file](std::string_view bytes) { file.write(bytes); });
  file.finish();
  exists_ = true;
  differs_ = false;
  unwritten_.clear();
}

}  // namespace tuned::tune::detail
