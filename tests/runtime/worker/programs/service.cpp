// A detached actor and its client, before and after a change to their structs.
#include <iostream>
#include <tuned/tuned.hpp>

constexpr bool is_new = SERVICE_VERSION == 2;
/// As long in both versions, so that only the shape tells them apart.
using Number = std::conditional_t<is_new, float, int>;

struct Retyped {
  Number value = 1;
};

struct Reordered {
  int count = 1;
  double weight = 2;
  void serialize(auto& archive) { is_new ? archive(count, weight) : archive(weight, count); }
};

struct Conditional {
  bool has_value = false;
  Number value = 1;
  void save(auto& archive) const { has_value ? archive(has_value, value) : archive(has_value); }
  void load(auto& archive) {
    archive(has_value);
    if (has_value) archive(value);
  }
};

struct Tree {
  int value = 0;
  std::vector<Tree> children{};
  std::array<char, SERVICE_VERSION> not_sent{};
  void serialize(auto& archive) { archive(value, children); }
};

struct Service {
  void retyped(Retyped /*value*/) const {}
  void reordered(const Reordered& /*value*/) const {}
  void conditional(Conditional /*value*/) const {}
  void nested(const std::map<int, std::optional<Retyped>>& /*values*/) const {}
  void stored(const tuned::Ref<Retyped>& /*value*/) const {}
  [[nodiscard]] Retyped result() const { return {}; }
  [[nodiscard]] int unchanged(const Tree& tree) const { return tree.children.at(0).value; }
  using Methods =
      tuned::Methods<&Service::retyped, &Service::reordered, &Service::conditional,
                     &Service::nested, &Service::stored, &Service::result, &Service::unchanged>;
};

namespace {

void show(const auto& future) try {
  future.get();
  std::cout << "ran ";
} catch (const tuned::Error& error) {
  const bool says_why = std::string_view(error.what()).find("other members") != std::string::npos;
  std::cout << (says_why ? "refused" : error.what()) << ' ';
}

}  // namespace

int main(int argc, char** /*argv*/) try {
  const tuned::Cluster cluster = tuned::connect();
  const auto service = argc > 1 ? cluster.spawn<Service>({.name = "service", .detached = true})
                                : cluster.find<Service>("service");
  show(service.call<&Service::retyped>(Retyped{}));
  show(service.call<&Service::reordered>(Reordered{}));
  show(service.call<&Service::conditional>(Conditional{.has_value = true}));
  show(service.call<&Service::nested>(std::map<int, std::optional<Retyped>>{{1, Retyped{}}}));
  show(service.call<&Service::stored>(cluster.put(Retyped{})));
  show(service.call<&Service::result>());
  std::cout << service.call<&Service::unchanged>(Tree{.children = {{.value = 7}}}).get();
} catch (const std::exception& error) {
  std::cout << error.what();
}
