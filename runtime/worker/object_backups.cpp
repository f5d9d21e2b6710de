#include "runtime/worker/object_backups.hpp"

#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// A program keeps a copy of its own.
bool is_a_workers_object(const proto::Reference& thing) {
  return thing.kind() == proto::Reference::OBJECT && thing.made().process() != thing.scope();
}

void copy_to_another_store(detail::Connection& connection, const proto::Reference& object,
                           const proto::Reply& listed) {
  const net::Endpoint home = connection.home_store();
  std::optional<Error> refusal;
  for (const proto::Endpoint& store : listed.stores()) {
    if (store.public_key() == home.public_key) continue;
    std::unique_ptr<StoreClient::Upload> upload;
    try {
      connection.store(home)->read_object(object.id(), [&](std::string_view chunk) {
        if (!upload) upload = connection.store(from_proto(store))->put(object.id(), object.scope());
        upload->write(chunk.data(), chunk.size());
      });
      if (upload) upload->finish();
      return;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::not_found) return;  // It is on another node already.
      refusal = error;
    }
  }
  if (refusal) throw Error(*refusal);
}

}  // namespace

void ObjectBackups::cover(detail::Connection& connection, const detail::Holds& handles) {
  std::set<std::string> present;
  std::optional<proto::Reply> stores;
  for (const auto& handle : handles) {
    const proto::Reference& thing = handle->thing();
    if (!is_a_workers_object(thing)) continue;
    present.insert(thing.id());
    if (covered_.contains(thing.id())) continue;
    if (!stores) {
      proto::ToHead question;
      question.mutable_list_stores();
      stores = connection.head().ask(std::move(question));
    }
    copy_to_another_store(connection, thing, *stores);
    covered_.insert(thing.id());
  }
  covered_ = std::move(present);
}

}  // namespace tuned::runtime
