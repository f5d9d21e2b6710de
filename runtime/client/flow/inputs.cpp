#include "runtime/client/flow/inputs.hpp"

#include <tuned/detail/handles.hpp>

#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/outcome.hpp"
#include "runtime/client/connection/reference_counter.hpp"
#include "runtime/client/objects/object_access.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned {
namespace {

using detail::Input;
using detail::Inputs;

Inputs& inputs_at(std::shared_ptr<Inputs>& inputs) {
  if (!inputs) inputs = std::make_shared<Inputs>();
  return *inputs;
}

void note_if_large(std::shared_ptr<Inputs>& inputs, const proto::ObjectRef& ref) {
  if (ref.size() <= runtime::max_small_bytes) return;
  inputs_at(inputs).objects.push_back({ref.id(), ref.origin().public_key(), ref.size()});
}

/// As Writer::write_handle() after a true flag.
void append_ref(std::string& bytes, const proto::ObjectRef& ref, bool is_marked = false) {
  const std::uint64_t size = ref.ByteSizeLong() + (is_marked ? 1 : 0);
  bytes.push_back(1);
  bytes.append(reinterpret_cast<const char*>(&size), sizeof size);
  if (is_marked) bytes.push_back(runtime::mark_of_input);
  ref.AppendToString(&bytes);
}

/// Writes what write_argument() would have written for the result of `input`.
void append_result(detail::Encoded& filled, const Input& input) {
  const detail::Outcome& outcome = *input.outcome;
  const std::string_view value = outcome.value();
  filled.holds.insert(filled.holds.end(), outcome.holds().begin(), outcome.holds().end());
  if (input.convert != nullptr) {
    filled.bytes.append(1, 0).append(input.convert(value));
    return;
  }
  proto::ObjectRef ref;
  if (input.form == Input::Form::target) {  // A Ref's flag and bytes are those of such an argument.
    constexpr std::size_t prefix_bytes = 1 + sizeof(std::uint64_t);
    if (value.size() < prefix_bytes) detail::throw_empty("Ref");
    filled.bytes.append(value);
    if (runtime::parse(value.substr(prefix_bytes), ref)) note_if_large(filled.inputs, ref);
    return;
  }
  if (input.form == Input::Form::handle) filled.bytes.push_back(0);
  if (const auto& stored = outcome.stored()) {
    note_if_large(filled.inputs, stored->ref);
    return append_ref(filled.bytes, stored->ref, input.form == Input::Form::handle);
  }
  // In a Ref of its own, since its bytes number shared pointers apart from the other arguments'.
  ref.set_value(value.data(), value.size());
  runtime::list_handles(outcome.holds(), *ref.mutable_handles());
  append_ref(filled.bytes, ref);
}

}  // namespace

void detail::add_input(Sink& arguments, Input input) {
  inputs_at(arguments.inputs()).futures.push_back(std::move(input));
}

void detail::add_input(Sink& arguments, ObjectHandle& object) {
  note_if_large(arguments.inputs(), runtime::ref_of(object));
}

detail::Encoded runtime::fill_in(const detail::Encoded& arguments) {
  if (!has_futures(arguments)) return arguments;
  detail::Encoded filled{.holds = arguments.holds};
  if (!arguments.inputs->objects.empty()) {
    inputs_at(filled.inputs).objects = arguments.inputs->objects;
  }
  std::size_t copied = 0;
  for (const Input& input : arguments.inputs->futures) {
    filled.bytes.append(arguments.bytes, copied, input.offset - copied);
    copied = input.offset;
    append_result(filled, input);
  }
  filled.bytes.append(arguments.bytes, copied);
  check_arguments(filled.bytes);
  return filled;
}

}  // namespace tuned
