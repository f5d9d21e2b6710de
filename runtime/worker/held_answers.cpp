#include "runtime/worker/held_answers.hpp"

#include <utility>

namespace tuned::runtime {

void HeldAnswers::on_call_begun(bool is_const) {
  if (is_const) return;
  ++version_;
  ++writers_;
}

void HeldAnswers::on_call_ended(bool is_const) {
  if (!is_const) --writers_;
}

void HeldAnswers::hold(std::shared_ptr<void> caller, proto::Answer answer) {
  const std::size_t bytes = answer.value().size();
  held_.push_back({version_, std::move(caller), std::move(answer), bytes});
}

HeldAnswers::Batch HeldAnswers::on_saved(Version version,
                                         const std::optional<proto::Failure>& failure) {
  Batch batch = take_up_to(version);
  if (!failure) {
    safe_ = version;
    return batch;
  }
  ++version_;  // So that the next call, even a const one, tries again.
  for (Held& held : batch) {
    held.answer.clear_value();
    *held.answer.mutable_failure() = *failure;
  }
  return batch;
}

HeldAnswers::Batch HeldAnswers::take_up_to(Version version) {
  Batch batch = std::exchange(held_, {});
  for (; !batch.empty() && batch.back().version > version; batch.pop_back()) {
    held_.push_front(std::move(batch.back()));
  }
  return batch;
}

}  // namespace tuned::runtime
