#include "runtime/store/server/store_session.hpp"

#include <algorithm>
#include <cerrno>
#include <vector>

#include "runtime/proto/convert.hpp"

namespace tuned::runtime::store {
namespace {

[[noreturn]] void refuse(const std::string& why) { throw Error(ErrorCode::invalid_argument, why); }

[[noreturn]] void refuse_unknown() { refuse("the node's store does not understand the request"); }

}  // namespace

void Holdings::pin(const std::string& user, const std::string& scope,
                   const google::protobuf::RepeatedPtrField<proto::File>& wanted,
                   const std::string& creator) {
  std::vector<std::filesystem::path> entries;
  for (const proto::File& file : wanted) entries.push_back(files.path_of(user, file));
  limit.pin(scope, entries, creator);
}

void StoreSession::serve(std::string_view bytes, net::Fd fd) {
  proto::StoreRequest request;
  Reply reply;
  try {
    if (!parse(bytes, request)) refuse_unknown();
    reply = perform(request, std::move(fd));
  } catch (const Error& error) {
    *reply.answer.mutable_failure() = to_proto(error);
  } catch (const std::exception& error) {
    *reply.answer.mutable_failure() = failure(ErrorCode::unavailable, error.what());
  }
  if (reply.answer.has_failure()) upload_.reset();
  if (request.has_drop()) return;
  if (reply.fd) {
    link_->send_with_fd(reply.answer.SerializeAsString(), reply.fd.get());
  } else {
    send(*link_, reply.answer);
  }
}

void StoreSession::decline(const Error& error) {
  upload_.reset();
  proto::StoreAnswer answer;
  *answer.mutable_failure() = to_proto(error);
  send(*link_, answer);
}

StoreSession::Reply StoreSession::perform(const proto::StoreRequest& request, net::Fd fd) {
  using Request = proto::StoreRequest;
  if (!request.has_next_chunk()) download_ = {};
  Reply reply;
  switch (request.kind_case()) {
    case Request::kUpload:
      on_upload(request.upload(), std::move(fd));
      if (upload_) reply.answer.set_size(upload_->held_bytes());
      break;
    case Request::kChunk:
      on_chunk(request.chunk());
      break;
    case Request::kDownload:
      on_download(request.download(), reply);
      break;
    case Request::kNextChunk:
      on_next_chunk(reply.answer);
      break;
    case Request::kDrop:
      holdings_.objects.drop(user_, request.drop());
      break;
    case Request::kOffer:
      on_offer(request.offer(), reply.answer);
      break;
    case Request::kPin:
      holdings_.pin(user_, request.pin().scope(), request.pin().files(), request.pin().creator());
      break;
    case Request::kList:
      holdings_.scratch.list(user_, request.list(), reply.answer);
      break;
    case Request::kMakeFolder:
      holdings_.scratch.add_folder(user_, request.make_folder());
      break;
    case Request::kRemove:
      holdings_.scratch.remove(user_, request.remove());
      break;
    case Request::kMemoryLimit:
      reply.answer.set_size(holdings_.objects.memory_bytes());
      break;
    case Request::KIND_NOT_SET:
      refuse_unknown();
  }
  return reply;
}

std::unique_ptr<Intake> StoreSession::receive(const proto::StoreUpload& upload) {
  const proto::StoreItem& item = upload.item();
  if (item.has_object()) {
    return holdings_.objects.receive(user_, item.object().id(), item.object().scope(),
                                     ObjectStore::Kind::original);
  }
  if (item.has_file()) {
    return holdings_.files.receive(user_, item.file(), link_->is_within_process());
  }
  if (!item.has_scratch()) refuse_unknown();
  return holdings_.scratch.receive(user_, upload);
}

void StoreSession::on_upload(const proto::StoreUpload& upload, net::Fd fd) {
  upload_ = receive(upload);
  if (!upload.by_fd()) return;
  if (!fd) fail(EMFILE, "the node cannot take a file");
  if (!S_ISREG(status_of(fd.get()).st_mode)) refuse("only a regular file can be sent to a node");
  std::exchange(upload_, nullptr)->take_whole(std::move(fd));
}

void StoreSession::on_chunk(const proto::StoreChunk& chunk) {
  if (!upload_) refuse("a chunk came without an upload");
  upload_->write(chunk.data());
  if (!chunk.hash().empty()) upload_->check(chunk.hash());
  if (chunk.last()) std::exchange(upload_, nullptr)->finish();
}

net::Fd StoreSession::open_object(const proto::StoreObject& object) {
  ObjectStore& objects = holdings_.objects;
  net::Fd content = objects.open(user_, object.id());
  if (const net::Endpoint origin = from_proto(object.origin());
      !content && holdings_.is_elsewhere(origin)) {
    holdings_.fetcher.fetch(user_, "object " + object.id(), origin, [&](StoreClient& client) {
      if (objects.open(user_, object.id())) return;  // Another fetch has just ended.
      const auto intake =
          objects.receive(user_, object.id(), object.scope(), ObjectStore::Kind::copy);
      client.read_object(object.id(), [&](std::string_view chunk) { intake->write(chunk); });
      intake->finish();
    });
    content = objects.open(user_, object.id());
  }
  if (content) return content;
  throw Error(ErrorCode::not_found,
              "the object " + object.id() +
                  " is gone: it was freed, or the job or trial that put it has ended");
}

net::Fd StoreSession::open(const proto::StoreItem& item) {
  if (item.has_object()) return open_object(item.object());
  if (item.has_scratch()) return holdings_.scratch.open(user_, item.scratch());
  if (!item.has_file()) refuse_unknown();
  if (const auto path = holdings_.files.find(user_, item.file())) return open_to_read(*path);
  throw Error(ErrorCode::not_found,
              "the file " + item.file().name() + " is not on the node to which it was sent");
}

void StoreSession::on_download(const proto::StoreDownload& download, Reply& reply) {
  net::Fd source = open(download.item());
  const std::uint64_t size = size_of(source.get());
  reply.answer.set_size(size);
  if (link_->is_local()) {
    reply.fd = std::move(source);
    return;
  }
  download_ = {std::move(source), std::min(download.offset(), size), size};
  if (download.hashed()) {
    download_.hasher = std::make_unique<Hasher>();
    hash_start(download_.source.get(), download_.offset, *download_.hasher);
  }
  on_next_chunk(reply.answer);
}

void StoreSession::on_next_chunk(proto::StoreAnswer& answer) {
  if (!download_.source) refuse("a chunk was asked for without a download");
  const std::size_t size = std::min<std::uint64_t>(chunk_bytes, download_.end - download_.offset);
  std::string& data = *answer.mutable_data();
  data.resize(size);
  data.resize(read_at(download_.source.get(), download_.offset, data.data(), size));
  download_.offset += size;
  if (download_.hasher) download_.hasher->add(data);
  if (download_.offset < download_.end) return;
  if (download_.hasher) answer.set_hash(download_.hasher->finish());
  download_ = {};
}

void StoreSession::on_offer(const proto::StoreOffer& offer, proto::StoreAnswer& answer) {
  std::uint32_t index = 0;
  for (const proto::File& file : offer.files()) {
    if (!holdings_.files.find(user_, file)) answer.add_lacking(index);
    ++index;
  }
}

}  // namespace tuned::runtime::store
