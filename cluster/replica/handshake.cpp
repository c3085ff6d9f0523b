#include "cluster/replica/handshake.h"

#include <fcntl.h>
#include <unistd.h>

#include "redis-compat/config/directive_syntax.h"
#include "redis-compat/config/text_file.h"

namespace shmdis::cluster {
namespace {

using compat::Position;

// Valkey holds back the newer forms of its snapshot, such as hashes with deadlines, from a replica that is older.
constexpr std::string_view kValkeyVersion = "9.1.0";
constexpr std::string_view kMarkedPrefix = "$EOF:";
constexpr size_t kMarkBytes = 40;
constexpr int64_t kMostOffset = INT64_MAX / 2;  // so that it has room to grow

[[noreturn]] void fail_on(std::string_view request, std::string_view reply) {
  throw std::runtime_error(fmt::format("it answered {} with '{}'", request, reply));
}

void introduce(Wire& wire, const compat::Settings& settings) {
  if (!settings.masterauth.empty()) {
    const std::string reply = settings.masteruser.empty()
                                  ? wire.ask({"AUTH", settings.masterauth})
                                  : wire.ask({"AUTH", settings.masteruser, settings.masterauth});
    if (reply != "+OK") fail_on("AUTH", reply);
  }
  // A primary may refuse any of these. What matters shows in its answer to PSYNC.
  const int port = settings.replica_announce_port != 0 ? settings.replica_announce_port : settings.port;
  wire.ask({"REPLCONF", "listening-port", std::to_string(port)});
  if (!settings.replica_announce_ip.empty()) wire.ask({"REPLCONF", "ip-address", settings.replica_announce_ip});
  wire.ask({"REPLCONF", "capa", "eof", "capa", "psync2"});
  wire.ask({"REPLCONF", "version", kValkeyVersion});
}

shm::Descriptor make_nameless_file(const std::string& directory, const std::string& failure) {
  std::string path = directory + "/temp-sync-XXXXXX";
  shm::Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) shm::throw_errno(failure);
  unlink(path.c_str());
  return file;
}

}  // namespace

Offer shake_hands(Wire& wire, const compat::Settings& settings, const std::optional<Position>& held) {
  introduce(wire, settings);
  const std::string reply =
      held ? wire.ask({"PSYNC", held->id_text(), std::to_string(held->offset + 1)}) : wire.ask({"PSYNC", "?", "-1"});
  std::vector<std::string> words = compat::split_at(reply, " ");
  words.resize(3);
  const std::optional<Position::Id> id = Position::parse_id(words[1]);
  // A primary that was promoted or restarted goes on with the same stream under a new id.
  if (words[0] == "+CONTINUE" && held) return {{id.value_or(held->id), held->offset, held->database}, false};
  const int64_t offset = parse_integer(words[2]).value_or(-1);
  if (words[0] != "+FULLRESYNC" || !id || offset < 0 || offset > kMostOffset) fail_on("PSYNC", reply);
  return {{*id, offset, 0}, true};
}

// A snapshot comes either after its size or, from a primary that streams it as it is made, between two equal marks.
// Nothing follows the second mark until the replica has acknowledged it.
shm::Descriptor receive_snapshot(Wire& wire, const std::string& directory, const compat::LinkState& state) {
  const std::string failure = "cannot keep its snapshot in " + directory;
  shm::Descriptor file = make_nameless_file(directory, failure);
  state.transfer_bytes = -1;
  state.transferred_bytes = 0;
  const std::string header = wire.take_line();
  resp::Buffer& input = wire.input();
  const auto keep = [&](size_t size) {
    if (!compat::write_all(file.get(), input.view().substr(0, size))) shm::throw_errno(failure);
    input.consume(size);
    state.transferred_bytes += static_cast<int64_t>(size);
  };

  if (header.starts_with(kMarkedPrefix) && header.size() == kMarkedPrefix.size() + kMarkBytes) {
    const std::string mark = header.substr(kMarkedPrefix.size());
    while (true) {
      keep(input.size() - std::min(input.size(), kMarkBytes));
      if (input.view() == mark) break;
      wire.receive();
    }
    input.clear();
    return file;
  }
  const int64_t size = header.starts_with('$') ? parse_integer(header.substr(1)).value_or(-1) : -1;
  if (size < 0) fail_on("PSYNC", header);
  state.transfer_bytes = size;
  while (state.transferred_bytes < size) {
    if (input.empty()) wire.receive();
    keep(std::min(input.size(), static_cast<size_t>(size - state.transferred_bytes)));
  }
  return file;
}

}  // namespace shmdis::cluster
