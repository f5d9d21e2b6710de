#pragma once

#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <tuned/error.hpp>
#include <unordered_map>

namespace tuned::runtime {

/// Decides how much each user may hold of one resource that all share. By default that is half of
/// it, and its last eighth is only for users who hold less than an eighth. There is no bound until
/// the resource is shared. For any thread.
class Quota {
 public:
  static constexpr std::uint64_t unbounded = std::numeric_limits<std::int64_t>::max();

  struct Terms {
    std::string what;    ///< Follows an amount, as in "of disk on gpu-2".
    std::string remedy;  ///< Follows "the admin can", as in "raise --user-disk".
    bool is_in_bytes = false;
    std::uint64_t bound = 0;  ///< In place of the default, unless 0.
  };

  void set_terms(Terms terms);
  /// The capacity is what is free plus what users hold.
  void set_capacity(std::uint64_t capacity);
  /// Whether the cluster has more than one user.
  void set_shared(bool is_shared);

  [[nodiscard]] bool is_shared() const;
  [[nodiscard]] std::uint64_t capacity() const;
  [[nodiscard]] std::uint64_t total() const;
  [[nodiscard]] std::uint64_t held_by(const std::string& user) const;
  /// The most that a user may hold when nobody else holds any.
  [[nodiscard]] std::uint64_t bound() const;
  /// The most that `user` may hold now: less than bound() where others hold much.
  [[nodiscard]] std::uint64_t bound_of(const std::string& user) const;
  /// The error for a user at their bound. It names the bound, and how to raise it.
  [[nodiscard]] Error refusal(const std::string& user) const;

  /// False, and adds nothing, where that would take the user past their bound.
  [[nodiscard]] bool try_add(const std::string& user, std::uint64_t amount);
  /// Changes what `user` holds from `before` to `after`, without checking the bound.
  void replace(const std::string& user, std::uint64_t before, std::uint64_t after);

 private:
  mutable std::recursive_mutex mutex_;
  Terms terms_;
  std::uint64_t capacity_ = 0;
  bool is_shared_ = false;
  std::uint64_t total_ = 0;
  std::unordered_map<std::string, std::uint64_t> held_;
};

/// An amount that a user holds for as long as this lives. The Quota must outlive it.
class Charge {
 public:
  Charge() = default;
  Charge(Quota& quota, std::string user) : quota_(&quota), user_(std::move(user)) {}
  Charge(Charge&& other) noexcept { swap(other); }
  Charge& operator=(Charge&& other) noexcept;
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { set(0); }

  [[nodiscard]] std::uint64_t amount() const { return amount_; }
  [[nodiscard]] bool try_add(std::uint64_t more);
  /// Throws the quota's refusal.
  void add(std::uint64_t more);
  /// Does not check the bound.
  void set(std::uint64_t amount);

 private:
  void swap(Charge& other) noexcept;

  Quota* quota_ = nullptr;
  std::string user_;
  std::uint64_t amount_ = 0;
};

}  // namespace tuned::runtime
