#include "runtime/store/client/fetcher.hpp"

#include "runtime/base/descriptors.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

constexpr std::size_t max_idle_routes = 16;
/// For a link's loop, ZeroMQ's socket and monitor, the connection, and the incoming file.
constexpr std::size_t descriptors_of_a_link = 8;

std::string route_to(const net::Endpoint& origin, const std::string& user) {
  return user + '/' + net::to_hex(origin.public_key) + '/' + origin.local_name + '/' +
         origin.address;
}

}  // namespace

void Fetcher::admit(const std::string& user, const net::KeyPair& keys) {
  check_name(user, "user");
  const std::lock_guard lock(mutex_);
  users_[keys.public_key] = user;
  keys_[user] = keys;
}

void Fetcher::forget(const std::string& user) {
  const std::lock_guard lock(mutex_);
  const auto keys = keys_.extract(user);
  if (!keys) return;
  users_.erase(keys.mapped().public_key);
  std::erase_if(routes_, [&user](const auto& entry) {
    const bool is_theirs = entry.second->user == user;
    if (is_theirs) entry.second->client->cancel();
    return is_theirs;
  });
}

std::optional<std::string> Fetcher::user_of(const net::Key& public_key) {
  const std::lock_guard lock(mutex_);
  const auto found = users_.find(public_key);
  return found == users_.end() ? std::nullopt : std::optional(found->second);
}

std::shared_ptr<Fetcher::Route> Fetcher::route_for(const std::string& user,
                                                   const net::Endpoint& origin) {
  if (is_cancelled_) throw Error(ErrorCode::cancelled, "the node is stopping");
  const auto keys = keys_.find(user);
  if (keys == keys_.end()) {
    throw Error(ErrorCode::permission_denied, "the node has no key for the user " + user);
  }
  const std::string name = keys->second.public_key + route_to(origin, user);
  if (const auto known = routes_.find(name); known != routes_.end()) return known->second;
  if (routes_.size() > max_idle_routes) {
    std::erase_if(routes_, [](const auto& entry) { return entry.second->transfers == 0; });
  }
  net::Endpoint store = origin;
  store.relay = relay_;
  auto client = std::make_unique<StoreClient>(std::move(store), keys->second);
  return routes_[name] = std::make_shared<Route>(Route{user, std::move(client)});
}

std::size_t Fetcher::links_of(const std::string& user) const {
  std::size_t links = 0;
  for (const auto& [name, route] : routes_) links += route->user == user ? route->links.size() : 0;
  return links;
}

bool Fetcher::has_room(const std::string& user, std::size_t more_links) const {
  const Quota& quota = descriptor_quota();
  const std::uint64_t bound = quota.bound_of(user);
  return (links_of(user) + more_links) * descriptors_of_a_link <= bound / 8 &&
         quota.held_by(user) + more_links * descriptors_of_a_link <= bound;
}

void Fetcher::close_idle(const std::string& user, const Route* but) {
  std::erase_if(routes_, [&](const auto& entry) {
    return entry.second->user == user && entry.second->transfers == 0 && entry.second.get() != but;
  });
}

bool Fetcher::take_link(Route& route) {
  if (route.transfers == route.links.size()) {
    if (!has_room(route.user, 1)) close_idle(route.user, &route);
    // One link is always allowed, or a draining node would lose the objects of a user at the bound.
    if (!has_room(route.user, 1) && links_of(route.user) > 0) return false;
    route.links.emplace_back(descriptor_quota(), route.user).set(descriptors_of_a_link);
  }
  ++route.transfers;
  return true;
}

std::shared_ptr<Fetcher::Route> Fetcher::await_link(const std::string& user,
                                                    const net::Endpoint& origin,
                                                    std::unique_lock<std::mutex>& lock) {
  // Take turns, or fetches from one busy store could starve fetches from another.
  turn_ended_.wait(lock, [&] { return !waiting_.contains(user); });
  for (;;) {
    std::shared_ptr<Route> route = route_for(user, origin);
    if (take_link(*route)) return route;
    route.reset();
    waiting_.insert(user);
    transfer_ended_.wait(lock);
    waiting_.erase(user);
    turn_ended_.notify_all();
  }
}

void Fetcher::fetch(const std::string& user, const std::string& item, const net::Endpoint& origin,
                    const std::function<void(StoreClient&)>& transfer) {
  const std::string name = route_to(origin, user) + '/' + item;
  std::unique_lock lock(mutex_);
  std::optional<Error> failure;
  if (const auto found = under_way_.find(name); found != under_way_.end()) {
    const auto outcome = found->second;
    lock.unlock();
    failure = outcome.get();
  } else {
    std::promise<std::optional<Error>> outcome;
    under_way_[name] = outcome.get_future().share();
    std::shared_ptr<Route> route;
    try {
      route = await_link(user, origin, lock);
      lock.unlock();
      transfer(*route->client);
    } catch (const Error& error) {
      failure = error;
    } catch (const std::exception& error) {
      failure.emplace(ErrorCode::unavailable, error.what());
    }
    if (route) {
      lock.lock();
      --std::exchange(route, {})->transfers;
      if (!has_room(user, 0)) close_idle(user);
      transfer_ended_.notify_all();
    }
    under_way_.erase(name);
    outcome.set_value(failure);
  }
  if (failure) throw Error(*failure);
}

void Fetcher::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  for (const auto& [name, route] : routes_) route->client->cancel();
}

}  // namespace tuned::runtime::store
