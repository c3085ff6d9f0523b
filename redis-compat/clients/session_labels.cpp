#include "redis-compat/clients/session_labels.h"

#include <algorithm>

#include "redis-compat/engine/engine.h"

namespace shmdis::compat {

bool is_plain_label(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c >= '!' && c <= '~'; });
}

void set_label(const Call& call, std::string ClientLabels::*label, std::string_view text) {
  Session& session = call.session;
  if (session.labels.*label == text) return;
  call.engine.effects().set(session.labels.*label, std::string(text));
  if (session.record != nullptr) set_labels(call.keyspace, call.engine.peer(), *session.record, session.labels);
}

void set_client_name(const Call& call, std::string_view name) {
  if (!is_plain_label(name)) fail("ERR Client names cannot contain spaces, newlines or special characters.");
  set_label(call, &ClientLabels::name, name);
}

}  // namespace shmdis::compat
