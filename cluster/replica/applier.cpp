#include "cluster/replica/applier.h"

#include <thread>

#include "partition/repartition.h"
#include "redis-compat/clients/multi.h"

namespace shmdis::cluster {
namespace {

using compat::is_word;
using compat::Words;

// Readers wait for the partitions that a transaction has touched, so it must stay short.
constexpr size_t kMostStepsAtOnce = 16;
constexpr size_t kMostQuotedBytes = 80;
constexpr std::chrono::microseconds kBusyPause(100);

}  // namespace

Applier::Applier(compat::Engine& engine, const compat::Position& position, std::function<void()> while_waiting)
    : engine_(engine),
      position_(position),
      used_offset_(position.offset),
      while_waiting_(std::move(while_waiting)),
      evictor_(engine.keyspace()) {
  if (position.database >= engine.settings().databases) refuse("SELECT", compat::kDatabaseOutOfRange);
  engine.access().greet(session_);
  session_.modes = compat::kFromPrimary;
  session_.database = &engine.keyspace().open(static_cast<uint32_t>(position.database));
  session_.labels.address = fmt::format("{}:{}", engine.settings().primary.host, engine.settings().primary.port);
}

size_t Applier::apply(std::string_view input) {
  for (size_t used = 0;;) {
    const std::string fault = parser_.parse(input.substr(used), {INT64_MAX, true}, batch_);
    const auto requests = batch_.requests();
    if (requests.empty()) {
      if (!fault.empty()) refuse("what it sent", "Protocol error: " + fault);
      used_offset_ += static_cast<int64_t>(batch_.input_end());
      return used + batch_.input_end();
    }
    engine_.prefetch(session_, batch_);
    for (const resp::Batch::Request& request : requests) {
      take({batch_.words() + request.first_word, request.word_count},
           used_offset_ + static_cast<int64_t>(request.input_end));
    }
    commit_steps();
    used += requests.back().input_end;
    used_offset_ += static_cast<int64_t>(requests.back().input_end);
  }
}

void Applier::take(Words words, int64_t end_offset) {
  if (is_word(words[0], "multi")) {
    commit_steps();
    in_multi_ = true;
    return;
  }
  if (is_word(words[0], "exec") && in_multi_) return commit_multi(end_offset);

  const compat::Command* command = nullptr;
  if (is_word(words[0], "replconf")) {
    questioned_ = true;  // GETACK is the only one that a primary sends
  } else if (!is_word(words[0], "ping")) {
    command = engine_.commands().resolve(words);
    if (command == nullptr || !command->accepts_word_count(words.size())) {
      commit_steps();
      refuse(words[0], command == nullptr ? "shmdis has no such command" : compat::arity_error(*command));
    }
  }
  if (in_multi_) {
    if (command != nullptr) compat::enqueue(session_.queue, *command, words);
    return;
  }
  steps_.push_back({command, words, end_offset});
  if (steps_.size() == kMostStepsAtOnce) commit_steps();
}

void Applier::commit_steps() {
  if (steps_.empty()) return;
  try {
    commit(steps_);
  } catch (const Unappliable&) {
    for (const Step& step : steps_) commit({&step, 1});
  }
  steps_.clear();
}

void Applier::commit_multi(int64_t end_offset) {
  const std::vector<std::string_view> all_words = compat::words_of(session_.queue);
  Words words = all_words;
  for (const auto& [command, word_count] : session_.queue.commands) {
    steps_.push_back({command, words.first(word_count), end_offset});
    words = words.subspan(word_count);
  }
  steps_.push_back({nullptr, {}, end_offset});
  commit(steps_);
  steps_.clear();
  compat::drop_queue(session_);
  in_multi_ = false;
}

void Applier::commit(std::span<const Step> steps) {
  partition::Keyspace& keyspace = engine_.keyspace();
  const partition::Account* short_account = nullptr;
  while (true) {
    keyspace.set_deadlines(partition::Deadlines::ignored);
    try {
      if (short_account != nullptr) evictor_.shrink(*short_account, 0);  // which can only compact it
      partition::transact_opening(keyspace, [&] { attempt(steps); });
      break;
    } catch (const shm::Busy&) {
      std::this_thread::sleep_for(kBusyPause);
      while_waiting_();
    } catch (const shm::OutOfMemory& shortage) {
      const partition::Account* account = keyspace.account_with(shortage.budget);
      if (account == nullptr || account == short_account) {
        refuse(steps[0].words.empty() ? "PING" : steps[0].words[0],
               "there is no memory for it, and a replica evicts nothing");
      }
      short_account = account;
    }
  }
  position_.offset = steps.back().end_offset;
  position_.database = session_.database->index;
  engine_.effects().ring_doorbells();
}

void Applier::attempt(std::span<const Step> steps) {
  engine_.recorder().discard();
  resp::Buffer& reply = session_.reply.buffer();
  for (const Step& step : steps) {
    reply.clear();
    if (step.command == nullptr ||
        engine_.run_nested(session_, session_.reply, *step.command, step.words, compat::Call::Caller::transaction)) {
      continue;
    }
    refuse(step.words[0], reply.view().substr(1, reply.size() - 3));
  }
  // REPLICAOF NO ONE removes the position, so nothing is applied once that has been answered.
  if (compat::load_position(engine_.keyspace()) != position_) throw Dismissed{};
  compat::store_position(engine_.keyspace(), {{position_.id, steps.back().end_offset, session_.database->index}});
}

void Applier::refuse(std::string_view what, std::string_view cause) const {
  throw Unappliable(fmt::format("cannot apply {} after offset {}: {}", compat::excerpt(what, kMostQuotedBytes),
                                position_.offset, cause));
}

}  // namespace shmdis::cluster
