#include "tune/cli/recorded_command.hpp"

#include "runtime/cli/listing.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/storage/database/json.hpp"
#include "tune/storage/files/outputs.hpp"

namespace tuned::cli {

RecordedCommand RecordedCommand::of(const config::Search& search,
                                    const std::filesystem::path& file) {
  const std::filesystem::path whole = search.folder / file;
  std::error_code missing;
  const auto storage =
      std::filesystem::weakly_canonical(search.folder / search.options.storage, missing);
  return {whole, whole.lexically_relative(storage), search.spec.words, search.spec.spellings,
          search.runs.empty() ? program::Run{} : search.runs.front()};
}

std::optional<RecordedCommand> RecordedCommand::parse(const std::string& json) {
  if (json.empty()) return std::nullopt;
  const Json all = Json::parse(json);
  RecordedCommand command{all.at("file").get<std::string>(),
                          all.at("file_from_storage").get<std::string>(),
                          all.at("words").get<Words>(),
                          {},
                          {all.at("instance").get<std::string>(), all.at("seed").get<int>()}};
  for (const auto& item : all.at("parameters").items()) {
    program::Notation& notation = command.spellings[item.key()];
    notation.has_only_whole_reals = item.value().at("whole").get<bool>();
    for (const Json& each : item.value().at("spellings")) {
      const tune::Params holder =
          tune::detail::from_proto(tune::detail::parse_params(each.at(0).dump()));
      notation.listed.push_back(
          {holder.at("value"), each.at(1).get<Words>(), each.at(2).get<bool>()});
    }
  }
  return command;
}

std::string RecordedCommand::json() const {
  Json parameters = Json::object();
  for (const auto& [name, notation] : spellings) {
    Json listed = Json::array();
    for (const auto& [value, spelt, is_list] : notation.listed) {
      if (!is_list && spelt == Words{program::plain_text(value)}) continue;
      const tune::Params holder{{"value", value}};
      listed.push_back(
          {Json::parse(tune::detail::exact_json(tune::detail::to_proto(holder))), spelt, is_list});
    }
    parameters[name] = {{"whole", notation.has_only_whole_reals}, {"spellings", std::move(listed)}};
  }
  const Json all{{"file", search_file.native()},
                 {"file_from_storage", search_file_from_storage.native()},
                 {"words", words},
                 {"instance", first_run.instance},
                 {"seed", first_run.seed},
                 {"parameters", std::move(parameters)}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Words RecordedCommand::words_for(const tune::TrialResult& trial) const {
  const std::string checkpoint_dir(tune::detail::checkpoint_dir_name);
  const auto own = program::own_names(trial.id, first_run, checkpoint_dir, 0);
  return program::Filling(spellings, trial.params, own).fill(words);
}

}  // namespace tuned::cli
