#include "runtime/client/tasks/task_shapes.hpp"

#include <array>

#include "runtime/client/connection/connection.hpp"
#include "runtime/client/connection/fingerprint.hpp"
#include "runtime/client/groups/demand.hpp"
#include "runtime/client/groups/group_handle.hpp"
#include "runtime/code/loaded_object.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_recent_shapes = 8;

void add_needs(Fingerprint& print, const Resources& resources, const Placement& placement) {
  print.add_number(resources.cpus.value_or(1));
  print.add_number(resources.gpus);
  print.add_number(resources.memory_bytes);
  print.add_number(resources.custom.size());
  for (const auto& [name, amount] : resources.custom) {
    print.add(name);
    print.add_number(amount);
  }
  print.add(placement.node);
  print.add(placement.labels);
  print.add_number(placement.group.has_value());
  if (const auto group = group_of(placement)) print.add(group->id());
  print.add_number(placement.bundle.has_value());
  print.add_number(placement.bundle.value_or(0));
}

}  // namespace

std::shared_ptr<const TaskShape> TaskShapes::of(const detail::Context& context,
                                                const TaskOptions& options, detail::TaskEntry entry,
                                                detail::AnyFunction target) {
  detail::Connection& connection = *context.connection;
  if (const ThisWorker* worker = ThisWorker::get()) worker->check_may_start_work();
  std::string scope = connection.scope_of(context);
  // Shapes with files are not cached, since the files may have changed.
  const bool may_repeat =
      options.env.files.empty() && (!context.defaults || context.defaults->files.empty());
  std::string fingerprint;
  if (may_repeat) {
    const std::uint64_t unloads = unload_count();
    const std::lock_guard lock(mutex_);
    if (variables_.has_changed()) {
      variables_.reset();
      ++variable_changes_;
    }
    Fingerprint print(fingerprint_);
    print.add_number(variable_changes_);
    print.add_number(entry);
    print.add_number(target);
    print.add_number(unloads);
    print.add(scope);
    add_needs(print, options.resources, options.placement);
    print.add_environment(context, options.env);
    for (const auto& [known, shape] : recent_) {
      if (known == fingerprint_) return shape;
    }
    fingerprint = fingerprint_;
  }

  const auto shape = std::make_shared<TaskShape>();
  shape->runnable = connection.launches().prepare(
      context, std::array{reinterpret_cast<detail::AnyFunction>(entry), target}, options.env);
  shape->demand = make_demand(std::move(scope), options.resources, 1, options.placement,
                              *shape->runnable.launch, "task");
  shape->queue = shape->demand.SerializeAsString();
  if (!may_repeat) return shape;
  const std::lock_guard lock(mutex_);
  if (recent_.size() == max_recent_shapes) recent_.pop_back();
  recent_.emplace_front(std::move(fingerprint), shape);
  return shape;
}

std::shared_ptr<const TaskShape> apart_by_channels(std::shared_ptr<const TaskShape> shape,
                                                   detail::Connection& connection,
                                                   const detail::Holds& holds) {
  const detail::Connection::Lock lock = connection.lock();
  std::string channels;
  for (const auto& hold : holds) {
    if (connection.tables().channels.contains(hold->thing().id())) channels += hold->thing().id();
  }
  if (channels.empty()) return shape;
  auto apart = std::make_shared<TaskShape>(*shape);
  apart->queue += channels;
  for (const proto::Function& function : shape->runnable.functions) {
    function.AppendToString(&apart->queue);
  }
  return apart;
}

}  // namespace tuned::runtime
