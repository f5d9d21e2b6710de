#include "runtime/client/flow/lineage.hpp"

#include <fmt/format.h>

#include "runtime/base/text.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/stored_results.hpp"
#include "runtime/proto/amounts.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_lineage_bytes = std::size_t{256} << 20U;
/// About what a recipe or an ingredient takes, besides its values.
constexpr std::size_t recipe_part_bytes = 512;

}  // namespace

std::shared_ptr<Recipe> Lineage::new_recipe() {
  const auto destroy = [this](Recipe* released) {
    if (connection_.is_inherited()) return;
    const detail::Connection::Lock lock = connection_.lock();
    const std::unique_ptr<Recipe> recipe(released);
    forget(*recipe);
  };
  return {std::make_unique<Recipe>().release(), destroy};
}

void Lineage::remember(const std::shared_ptr<detail::Outcome>& outcome,
                       std::shared_ptr<Destination> destination, detail::Encoded arguments,
                       int retries_left) {
  const DependentWork* work = outcome->work();
  std::shared_ptr<Recipe>& recipe = outcome->stored()->recipe;
  if (work != nullptr && work->recipe()) {
    recipe = work->recipe();
    recipe->retries_left = retries_left;
    return;
  }
  if (retries_left <= 0) return;

  recipe = new_recipe();
  recipe->destination = std::move(destination);
  recipe->arguments = std::move(arguments);
  if (work != nullptr) recipe->arguments = work->arguments();
  recipe->retries_left = retries_left;
  recipe->latest = outcome;
  recipe->bytes = recipe_part_bytes + recipe->arguments.bytes.size();
  if (std::shared_ptr<detail::Inputs>& inputs = recipe->arguments.inputs) {
    for (const detail::Input& input : inputs->futures) {
      Recipe::Ingredient& ingredient = recipe->ingredients.emplace_back();
      ingredient.input = input;
      recipe->bytes += recipe_part_bytes + input.outcome->value().size();
      if (!input.outcome->stored()) continue;
      ingredient.recipe = input.outcome->stored()->recipe;
      ingredient.large = std::exchange(ingredient.input.outcome, {});
    }
    inputs = std::make_shared<detail::Inputs>(detail::Inputs{.objects = inputs->objects});
  }
  recipe->listed = recipes_.insert(recipes_.end(), recipe.get());
  bytes_ += recipe->bytes;
  while (bytes_ > max_lineage_bytes) forget(*recipes_.front());
}

void Lineage::forget(Recipe& recipe) {
  if (!recipe.destination) return;
  recipes_.erase(recipe.listed);
  bytes_ -= recipe.bytes;
  recipe.destination.reset();
  static_cast<void>(std::exchange(recipe.arguments, {}));
  for (Recipe::Ingredient& ingredient : std::exchange(recipe.ingredients, {})) {
    discarded_.push_back(std::move(ingredient));
  }
  // One at a time, since each may hold the last reference to a chain of any length.
  if (std::exchange(is_discarding_, true)) return;
  while (!discarded_.empty()) {
    const Recipe::Ingredient last = std::move(discarded_.back());
    discarded_.pop_back();
  }
  is_discarding_ = false;
}

std::shared_ptr<detail::Outcome> Lineage::remake(StoredResult& lost) {
  if (lost.successor) return lost.successor;
  if (!lost.recipe) return lost.successor = store_again(connection_, lost);
  const std::shared_ptr<detail::Outcome> latest = lost.recipe->latest.lock();
  if (latest && (!latest->has_ended() || latest->stored().get() != &lost)) {
    return lost.successor = latest;
  }
  Plan plan;
  lost.successor = add_run(lost.recipe, plan);
  if (!lost.successor) lost.successor = store_again(connection_, lost);
  while (!plan.empty()) {
    const std::shared_ptr<DependentWork> work = std::move(plan.back());
    plan.pop_back();
    start_run(*work, plan);
  }
  return lost.successor;
}

std::shared_ptr<detail::Outcome> Lineage::add_run(const std::shared_ptr<Recipe>& recipe,
                                                  Plan& plan) {
  if (!recipe || !recipe->destination || recipe->retries_left <= 0) return nullptr;
  // The run takes all the retries along, and remember() gets back those that it has not used.
  const int retries = std::exchange(recipe->retries_left, 0) - 1;
  plan.push_back(DependentWork::make(connection_, recipe->destination, retries, recipe));
  recipe->latest = plan.back()->outcome();
  return plan.back()->outcome();
}

void Lineage::start_run(DependentWork& work, Plan& plan) {
  const Recipe& recipe = *work.recipe();
  detail::Encoded arguments = copy_of(recipe.arguments);
  for (const Recipe::Ingredient& ingredient : recipe.ingredients) {
    detail::Input input = ingredient.input;
    if (!input.outcome) input.outcome = ingredient.large.lock();
    if (!input.outcome && ingredient.recipe) input.outcome = ingredient.recipe->latest.lock();
    if (!input.outcome) input.outcome = add_run(ingredient.recipe, plan);
    if (!input.outcome) {
      return work.outcome()->fail(
          {ErrorCode::outcome_unknown,
           "a large result was lost with its node, and cannot be made again: an input of its task "
           "has been freed. Give all tasks that lead to it max_retries, or keep their futures."});
    }
    arguments.inputs->futures.push_back(std::move(input));
  }
  work.start(std::move(arguments));
  // Not at once, since the loss may have been found in the midst of a task queue's own code.
  notify_later(connection_, work.weak_from_this());
}

Error lost_result(const StoredResult& result) {
  const bool is_forgotten = result.recipe && !result.recipe->destination;
  const std::string remedy =
      is_forgotten
          ? fmt::format(
                "Its task cannot run again, since later ones have filled the {} that a "
                "caller keeps of their arguments.",
                describe_bytes(max_lineage_bytes))
          : "A task makes it again only while it has max_retries left, and a method never does.";
  return {ErrorCode::outcome_unknown,
          fmt::format("the result of {} ({}) was lost with its node. {}", result.origin,
                      describe_bytes(result.ref.size()), remedy)};
}

}  // namespace tuned::runtime
