#include "cluster/host_link.h"

namespace shmdis::cluster {

std::vector<std::string> HostLink::call(std::string_view subcommand, const std::vector<std::string_view>& operands) {
  const auto view = local_.view();
  const MemberIndex index = view->map.index_of(id_);
  if (index == kNobody) throw std::runtime_error(fmt::format("the host {} has been forgotten", id_));
  const Member& member = view->map.members[index];
  if (!connection_ || !connection_->is_sound() || connection_->address() != member.address()) {
    const compat::Settings settings = local_.settings();
    const Login login{settings.masteruser, settings.masterauth.empty() ? settings.requirepass : settings.masterauth};
    connection_.emplace(member.host, member.port, login, timeout_);
  }
  std::vector<std::string_view> words = {"CLUSTER", subcommand, view->map.secret, id_};
  words.insert(words.end(), operands.begin(), operands.end());
  return connection_->call(words);
}

HostReport HostLink::sync() {
  const auto view = local_.view();
  const auto number = [](const std::string& text) { return static_cast<uint64_t>(parse_integer(text).value_or(0)); };
  const auto offer = [&](std::string_view map) {
    auto reply = call("SYNCMAP", {std::to_string(view->map.epoch), std::to_string(local_.last_token()), map});
    if (reply.size() != 5) throw Refusal("WRONGHOST the answer is not a shmdis host's");
    return reply;
  };
  std::vector<std::string> reply = offer("");
  if (number(reply[0]) < view->map.epoch) reply = offer(view->map.serialize());
  if (!reply[1].empty()) local_.adopt(parse_map(reply[1]));
  return {number(reply[2]), number(reply[3]), reply[4]};
}

}  // namespace shmdis::cluster
