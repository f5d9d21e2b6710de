#pragma once

#include <list>
#include <memory>
#include <vector>

#include "runtime/client/flow/dependent_work.hpp"

namespace tuned::runtime {

/// How to make a task's stored result again. It keeps no large input alive, only its recipe.
struct Recipe {
  /// A future among the arguments. A small result stays in `input`.
  struct Ingredient {
    detail::Input input;
    std::weak_ptr<detail::Outcome> large;
    std::shared_ptr<Recipe> recipe;
  };

  std::shared_ptr<Destination> destination;  ///< Null once it is forgotten.
  detail::Encoded arguments;                 ///< Without the futures.
  std::vector<Ingredient> ingredients;
  int retries_left = 0;
  std::weak_ptr<detail::Outcome> latest;
  std::size_t bytes = 0;
  std::list<Recipe*>::iterator listed;
};

/// A connection's recipes, of which the oldest are forgotten beyond a bound on their memory.
/// Members need the connection's lock.
class Lineage {
 public:
  explicit Lineage(detail::Connection& connection) : connection_(connection) {}

  /// For a task that has just ended with a stored result, and was sent with `arguments`.
  void remember(const std::shared_ptr<detail::Outcome>& outcome,
                std::shared_ptr<Destination> destination, detail::Encoded arguments,
                int retries_left);
  /// Runs the task of a lost result again, after those of its inputs that have been freed. Each
  /// uses up a retry. Where the task may not run again, a fetched value is stored again. Gives the
  /// successor, or null where neither can be done.
  [[nodiscard]] std::shared_ptr<detail::Outcome> remake(StoredResult& lost);

 private:
  using Plan = std::vector<std::shared_ptr<DependentWork>>;

  [[nodiscard]] std::shared_ptr<Recipe> new_recipe();
  /// Adds a run of the recipe's task to `plan`, and gives its outcome. Null as for remake().
  [[nodiscard]] std::shared_ptr<detail::Outcome> add_run(const std::shared_ptr<Recipe>& recipe,
                                                         Plan& plan);
  void start_run(DependentWork& work, Plan& plan);
  void forget(Recipe& recipe);

  detail::Connection& connection_;
  std::list<Recipe*> recipes_;  ///< The oldest first.
  std::size_t bytes_ = 0;
  std::vector<Recipe::Ingredient> discarded_;
  bool is_discarding_ = false;
};

/// The error for a result that is lost for good.
[[nodiscard]] Error lost_result(const StoredResult& result);

}  // namespace tuned::runtime
