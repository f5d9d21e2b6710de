#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuned/error.hpp>
#include <vector>

#include "net/link.hpp"
#include "runtime/base/quota.hpp"
#include "runtime/store/client/store_client.hpp"

namespace tuned::runtime::store {

/// Knows the users of a store, and reaches other stores in their name. The links for that take up
/// to an eighth of the user's descriptors, and further fetches wait for one. For any thread.
class Fetcher {
 public:
  /// `relay` may be null.
  explicit Fetcher(std::shared_ptr<const net::Endpoint> relay) : relay_(std::move(relay)) {}

  void admit(const std::string& user, const net::KeyPair& keys);
  void forget(const std::string& user);
  [[nodiscard]] std::optional<std::string> user_of(const net::Key& public_key);

  /// Runs `transfer`, unless another thread is already doing so for this `user`, `item` and
  /// `origin`: then it shares that one's outcome. Throws Error.
  void fetch(const std::string& user, const std::string& item, const net::Endpoint& origin,
             const std::function<void(StoreClient&)>& transfer);
  /// Makes every fetch throw `cancelled`, now and later.
  void cancel();

 private:
  /// One user's client for one other store.
  struct Route {
    std::string user;
    std::unique_ptr<StoreClient> client;
    std::size_t transfers = 0;
    std::vector<Charge> links{};  ///< As many as there have been transfers at once.
  };

  // With the mutex held.
  [[nodiscard]] std::shared_ptr<Route> route_for(const std::string& user,
                                                 const net::Endpoint& origin);
  [[nodiscard]] std::shared_ptr<Route> await_link(const std::string& user,
                                                  const net::Endpoint& origin,
                                                  std::unique_lock<std::mutex>& lock);
  /// Reserves a link on `route`. False if the user's other transfers have to end first.
  [[nodiscard]] bool take_link(Route& route);
  [[nodiscard]] std::size_t links_of(const std::string& user) const;
  [[nodiscard]] bool has_room(const std::string& user, std::size_t more_links) const;
  void close_idle(const std::string& user, const Route* but = nullptr);

  std::shared_ptr<const net::Endpoint> relay_;
  std::mutex mutex_;
  std::map<net::Key, std::string> users_;
  std::map<std::string, net::KeyPair> keys_;
  std::map<std::string, std::shared_ptr<Route>> routes_;
  std::set<std::string> waiting_;  ///< Users with a fetch that is next in turn for a link.
  std::condition_variable turn_ended_;
  std::condition_variable transfer_ended_;
  std::map<std::string, std::shared_future<std::optional<Error>>> under_way_;
  bool is_cancelled_ = false;
};

}  // namespace tuned::runtime::store
