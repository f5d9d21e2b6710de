#include "tune/search/model/crash_map.hpp"

#include <algorithm>
#include <set>

#include "tune/search/model/descent.hpp"

namespace tuned::tune::detail {
namespace {

constexpr int num_trees = 24;
constexpr double share_per_tree = 0.8;
constexpr int splits_tried = 12;
constexpr std::size_t max_slanted_axes = 40;
constexpr std::size_t max_samples = 400;
constexpr std::size_t recent_trials = 30;
/// With this many failures, the trees must predict held-out failures to be trusted.
constexpr std::ptrdiff_t failures_to_judge_by = 6;
constexpr double min_skill = 0.2;

/// A failure may be chance, which only a further trial there can show. So a leaf with one failure
/// is avoided for only so many trials, and three times as long for each further one.
constexpr double wait_while_failures_are_rare = 1;
constexpr double wait_while_failures_are_common = 15;
constexpr double longer_for_each_failure = 3;

/// At most max_samples: half the newest, and half spread over the older ones.
std::vector<Sample> some_of(std::span<const Sample> samples) {
  if (samples.size() <= max_samples) return {samples.begin(), samples.end()};
  const std::size_t half = max_samples / 2;
  const std::size_t older = samples.size() - half;
  std::vector<Sample> kept(samples.begin() + static_cast<std::ptrdiff_t>(older), samples.end());
  for (std::size_t index = 0; index < half; ++index) kept.push_back(samples[index * older / half]);
  return kept;
}

/// The Gini impurity of a group, weighted by its size.
double impurity(double failures, double count) {
  return count == 0 ? 0 : failures * (count - failures) / count;
}

/// A coordinate about zero, and zero where it has no order.
double centred(const Encoding& encoding, const Point& point, std::size_t axis) {
  return encoding[axis].is_categorical || std::isnan(point[axis]) ? 0 : point[axis] - 0.5;
}

/// The direction in which failures lie, by logistic regression.
std::vector<double> slant_of(const Encoding& encoding, std::span<const Sample> samples) {
  constexpr double penalty = 2e-3;
  constexpr int calls = 40;
  const std::size_t axes = encoding.size();
  const auto loss = [&](std::span<const double> weights, std::span<double> gradient) {
    double sum = 0;
    for (std::size_t at = 0; at <= axes; ++at) {
      gradient[at] = penalty * weights[at];
      sum += gradient[at] * weights[at] / 2;
    }
    for (const Sample& sample : samples) {
      const double sign = has_failed(sample) ? -1 : 1;
      double error = weights[axes];
      for (std::size_t at = 0; at < axes; ++at)
        error += weights[at] * centred(encoding, *sample.point, at);
      error *= sign;
      sum += std::max(error, 0.0) + std::log1p(std::exp(-std::abs(error)));
      const double pull = sign / (1 + std::exp(-error));
      for (std::size_t at = 0; at < axes; ++at)
        gradient[at] += pull * centred(encoding, *sample.point, at);
      gradient[axes] += pull;
    }
    return sum;
  };
  const Box box{std::vector<double>(axes + 1, -1e3), std::vector<double>(axes + 1, 1e3)};
  std::vector<double> weights = descend(loss, std::vector<double>(axes + 1), box, calls, 1e-4);
  weights.pop_back();
  return weights;
}

}  // namespace

CrashMap::CrashMap(const Encoding& encoding, std::span<const Sample> samples, Draws draws)
    : encoding_(encoding) {
  const std::vector<Sample> kept = some_of(samples);
  const auto failures = std::ranges::count_if(kept, has_failed);
  if (failures == 0 || encoding.size() == 0 || std::ranges::all_of(samples, has_failed)) return;

  newest_id_ = std::ranges::max(samples, {}, &Sample::trial_id).trial_id;
  first_wait_ = failures < failures_to_judge_by ? wait_while_failures_are_rare
                                                : wait_while_failures_are_common;
  if (is_due_for_a_retry(kept)) return;
  if (encoding.size() <= max_slanted_axes) slant_ = slant_of(encoding, kept);

  struct Mean {
    double sum = 0;
    double count = 1e-9;
  };
  Mean unseen_failures;
  Mean unseen_others;
  std::set<const Point*> foreseen;
  while (trees_.size() < num_trees) {
    std::vector<Sample> drawn = kept;
    const auto unseen = std::ranges::partition(
        drawn, [&draws](const Sample& /*sample*/) { return draws.unit() < share_per_tree; });
    Tree& tree = trees_.emplace_back(1);
    grow(tree, 0, {drawn.begin(), unseen.begin()}, draws);
    for (const Sample& sample : unseen) {
      Mean& mean = has_failed(sample) ? unseen_failures : unseen_others;
      const double risk = tree[leaf_of(tree, *sample.point)].risk;
      mean.sum += risk;
      ++mean.count;
      if (risk > 0 && has_failed(sample)) foreseen.insert(sample.point);
    }
  }
  const double skill =
      unseen_failures.sum / unseen_failures.count - unseen_others.sum / unseen_others.count;
  if (failures >= failures_to_judge_by && skill < min_skill) trees_.clear();
  if (failures >= failures_to_judge_by) {
    // A failure that a tree has foreseen from the others belongs to their pattern, and is no
    // chance.
    for (Tree& tree : trees_) {
      for (const Point* point : foreseen) tree[leaf_of(tree, *point)].is_due_for_a_retry = false;
    }
  }
  recent_ = static_cast<int>(
      std::ranges::count_if(samples.last(std::min(samples.size(), recent_trials)), has_failed));
  if (is_pressing()) keep_a_margin(kept);
}

// The trees draw the edge right at the last success, which in many dimensions is often past it.
void CrashMap::keep_a_margin(std::span<const Sample> samples) {
  std::vector<double> failures;
  std::vector<double> others;
  for (const Sample& sample : samples) {
    (has_failed(sample) ? failures : others).push_back(coordinate(*sample.point, encoding_.size()));
  }
  if (failures.empty() || others.empty()) return;
  std::ranges::sort(failures);
  std::ranges::sort(others);
  const double margin = others[others.size() * 4 / 5];
  if (failures[failures.size() / 5] > margin) safe_slant_ = margin;
}

double CrashMap::risk(const Point& point) const {
  if (coordinate(point, encoding_.size()) > safe_slant_) return 1;
  double sum = 0;
  for (const Tree& tree : trees_) {
    const Node& leaf = tree[leaf_of(tree, point)];
    if (!leaf.is_due_for_a_retry) sum += leaf.risk;
  }
  return sum / num_trees;
}

double CrashMap::coordinate(const Point& point, std::size_t axis) const {
  if (axis < point.size()) return point[axis];
  double along = 0;
  for (std::size_t at = 0; at < slant_.size(); ++at)
    along += slant_[at] * centred(encoding_, point, at);
  return along;
}

bool CrashMap::is_categorical(std::size_t axis) const {
  return axis < encoding_.size() && encoding_[axis].is_categorical;
}

bool CrashMap::goes_left(const Node& node, const Point& point) const {
  const double place = coordinate(point, node.axis);
  if (std::isnan(node.threshold)) return std::isnan(place);
  return is_categorical(node.axis) ? place == node.threshold : place <= node.threshold;
}

std::size_t CrashMap::leaf_of(const Tree& tree, const Point& point) const {
  std::size_t at = 0;
  while (tree[at].first_child > 0) at = tree[at].first_child + (goes_left(tree[at], point) ? 0 : 1);
  return at;
}

bool CrashMap::is_due_for_a_retry(std::span<const Sample> samples) const {
  int last_id = 0;
  double trials = first_wait_ / longer_for_each_failure;
  for (const Sample& sample : samples) {
    if (!has_failed(sample)) continue;
    last_id = std::max(last_id, sample.trial_id);
    trials *= longer_for_each_failure;
  }
  return newest_id_ - last_id >= trials;
}

void CrashMap::grow(Tree& tree, std::size_t at, std::span<Sample> samples, Draws& draws) const {
  const auto count = static_cast<double>(samples.size());
  const auto failures = static_cast<double>(std::ranges::count_if(samples, has_failed));
  Node best{.risk = failures / std::max(count, 1.0)};
  double least = impurity(failures, count);
  for (int tries = 0; tries < splits_tried && least > 0; ++tries) {
    // Between two samples, so that it adapts to where they are dense.
    Node split{.axis = tries % 4 == 3 ? encoding_.size() : draws.below(encoding_.size()),
               .first_child = tree.size()};
    split.threshold = coordinate(*samples[draws.below(samples.size())].point, split.axis);
    if (!is_categorical(split.axis)) {
      const double other = coordinate(*samples[draws.below(samples.size())].point, split.axis);
      split.threshold += (other - split.threshold) * draws.unit();
    }
    double left = 0;
    double left_failures = 0;
    for (const Sample& sample : samples) {
      if (!goes_left(split, *sample.point)) continue;
      ++left;
      left_failures += has_failed(sample) ? 1 : 0;
    }
    const double after =
        impurity(left_failures, left) + impurity(failures - left_failures, count - left);
    if (after >= least - 1e-9) continue;
    least = after;
    best = split;
  }
  best.is_due_for_a_retry = best.first_child == 0 && is_due_for_a_retry(samples);
  tree[at] = best;
  if (best.first_child == 0) return;
  tree.resize(tree.size() + 2);
  const auto right = std::ranges::partition(
      samples, [&](const Sample& sample) { return goes_left(best, *sample.point); });
  grow(tree, best.first_child, {samples.begin(), right.begin()}, draws);
  grow(tree, best.first_child + 1, right, draws);
}

}  // namespace tuned::tune::detail
