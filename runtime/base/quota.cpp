#include "runtime/base/quota.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/base/text.hpp"

namespace tuned::runtime {

void Quota::set_terms(Terms terms) {
  const std::lock_guard lock(mutex_);
  terms_ = std::move(terms);
}

void Quota::set_capacity(std::uint64_t capacity) {
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
}

void Quota::set_shared(bool is_shared) {
  const std::lock_guard lock(mutex_);
  is_shared_ = is_shared;
}

bool Quota::is_shared() const {
  const std::lock_guard lock(mutex_);
  return is_shared_;
}

std::uint64_t Quota::capacity() const {
  const std::lock_guard lock(mutex_);
  return capacity_;
}

std::uint64_t Quota::total() const {
  const std::lock_guard lock(mutex_);
  return total_;
}

std::uint64_t Quota::held_by(const std::string& user) const {
  const std::lock_guard lock(mutex_);
  const auto held = held_.find(user);
  return held == held_.end() ? 0 : held->second;
}

std::uint64_t Quota::bound() const {
  const std::lock_guard lock(mutex_);
  if (!is_shared_) return unbounded;
  return terms_.bound > 0 ? terms_.bound : capacity_ / 2;
}

std::uint64_t Quota::bound_of(const std::string& user) const {
  const std::lock_guard lock(mutex_);
  if (!is_shared_ || terms_.bound > 0) return bound();
  const std::uint64_t eighth = capacity_ / 8;
  const std::uint64_t taken = std::min(capacity_, total_ - held_by(user) + eighth);
  return std::clamp(capacity_ - taken, eighth, bound());
}

Error Quota::refusal(const std::string& user) const {
  const std::lock_guard lock(mutex_);
  const std::uint64_t most = bound_of(user);
  return {ErrorCode::limit_exceeded,
          fmt::format("this user has reached their bound of {} {}. End some of their work, or the "
                      "admin can {}.",
                      terms_.is_in_bytes ? describe_bytes(most) : std::to_string(most), terms_.what,
                      terms_.remedy)};
}

bool Quota::try_add(const std::string& user, std::uint64_t amount) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t most = bound_of(user);
  if (amount > most - std::min(most, held_by(user))) return false;
  replace(user, 0, amount);
  return true;
}

void Quota::replace(const std::string& user, std::uint64_t before, std::uint64_t after) {
  const std::lock_guard lock(mutex_);
  total_ += after - before;
  held_[user] += after - before;
  if (held_[user] == 0) held_.erase(user);
}

Charge& Charge::operator=(Charge&& other) noexcept {
  Charge(std::move(other)).swap(*this);
  return *this;
}

bool Charge::try_add(std::uint64_t more) {
  if (quota_ != nullptr && !quota_->try_add(user_, more)) return false;
  amount_ += more;
  return true;
}

void Charge::add(std::uint64_t more) {
  if (!try_add(more)) throw quota_->refusal(user_);
}

void Charge::set(std::uint64_t amount) {
  if (quota_ != nullptr && amount != amount_) quota_->replace(user_, amount_, amount);
  amount_ = amount;
}

void Charge::swap(Charge& other) noexcept {
  std::swap(quota_, other.quota_);
  user_.swap(other.user_);
  std::swap(amount_, other.amount_);
}

}  // namespace tuned::runtime
