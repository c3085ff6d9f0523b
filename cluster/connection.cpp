#include "cluster/connection.h"

#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <poll.h>

#include <span>

namespace shmdis::cluster {
namespace {

std::string text_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return std::to_string(reply.integer);
  return reply.str != nullptr ? std::string(reply.str, reply.len) : std::string();
}

}  // namespace

Connection::Connection(const std::string& host, int port, const Login& login, std::chrono::seconds timeout)
    : address_(fmt::format("{}:{}", host, port)),
      context_(redisConnectWithTimeout(host.c_str(), port, {timeout.count(), 0}), redisFree) {
  if (!context_) throw std::bad_alloc();
  if (context_->err != 0 || redisSetTimeout(context_.get(), {timeout.count(), 0}) != REDIS_OK) give_up();
  if (!login.password.empty()) call({"AUTH", login.user.empty() ? "default" : login.user, login.password});
}

std::vector<std::string> Connection::call(const std::vector<std::string_view>& words) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view word : words) {
    starts.push_back(word.empty() ? "" : word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<redisReply, void (*)(void*)> reply(
      static_cast<redisReply*>(
          redisCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(), sizes.data())),
      freeReplyObject);
  if (!reply) give_up();
  if (reply->type == REDIS_REPLY_ERROR) throw Refusal(text_of(*reply));
  if (reply->elements == 0) return {text_of(*reply)};
  std::vector<std::string> texts;
  for (const redisReply* element : std::span(reply->element, reply->elements)) texts.push_back(text_of(*element));
  return texts;
}

bool Connection::is_sound() const {
  pollfd polled{context_->fd, POLLIN};
  return context_->err == 0 && poll(&polled, 1, 0) == 0;
}

void Connection::give_up() const {
  throw std::runtime_error(fmt::format("no answer from {}: {}", address_, +context_->errstr));
}

}  // namespace shmdis::cluster
