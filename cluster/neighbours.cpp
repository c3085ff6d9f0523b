#include "cluster/neighbours.h"

#include <condition_variable>
#include <deque>
#include <thread>

namespace shmdis::cluster {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A host that is only busy, as with a large command, must not be taken for down.
constexpr auto kNeighbourTimeout = 5s;
constexpr auto kSyncInterval = 1000ms;
constexpr auto kRetryInterval = 100ms;
constexpr int kFailuresWhenDown = 2;
// Past this, messages for a host that cannot keep up are dropped, as they would be for such a subscriber.
constexpr size_t kMostQueuedBytes = 64 << 20;
constexpr size_t kMostRelayedBytes = 256 * 1024;

size_t weight_of(const std::string& word) { return word.size() + sizeof(std::string); }

}  // namespace

class Neighbours::Neighbour {
 public:
  Neighbour(LocalHost& local, const std::string& id) : local_(local), link_(local, id, kNeighbourTimeout) {}

  void run() {
    std::unique_lock lock(mutex_);
    while (!dismissed_) {
      changed_.wait_until(lock, sync_due_,
                          [&] { return dismissed_ || rounds_asked_ > rounds_done_ || !queue_.empty(); });
      const uint64_t round = rounds_asked_;
      const std::vector<std::string> words = take_messages();
      const bool syncs = round > rounds_done_ || Clock::now() >= sync_due_;
      News news = news_;
      lock.unlock();
      if (syncs || !words.empty()) visit(words, syncs, news);
      lock.lock();
      news_ = std::move(news);
      rounds_done_ = round;
      changed_.notify_all();
    }
  }

  void dismiss() {
    const std::lock_guard guard(mutex_);
    dismissed_ = true;
    changed_.notify_all();
  }

  void relay(const std::string& channel, const std::string& message) {
    const std::lock_guard guard(mutex_);
    if (queued_bytes_ > kMostQueuedBytes) return;
    for (const std::string* word : {&channel, &message}) queued_bytes_ += weight_of(queue_.emplace_back(*word));
    changed_.notify_all();
  }

  uint64_t ask() {
    const std::lock_guard guard(mutex_);
    changed_.notify_all();
    return ++rounds_asked_;
  }

  News await(uint64_t round) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return dismissed_ || rounds_done_ >= round; });
    return news_;
  }

 private:
  std::vector<std::string> take_messages() {
    std::vector<std::string> words;
    size_t bytes = 0;
    for (; !queue_.empty() && (bytes < kMostRelayedBytes || words.size() % 2 != 0); queue_.pop_front()) {
      bytes += weight_of(words.emplace_back(std::move(queue_.front())));
    }
    queued_bytes_ -= bytes;
    return words;
  }

  void visit(const std::vector<std::string>& messages, bool syncs, News& news) {
    try {
      if (!messages.empty()) link_.call("RELAY", {messages.begin(), messages.end()});
      if (!syncs) return;
      news = {link_.sync()};
    } catch (const Refusal& refusal) {
      news = {news.report, refusal.what(), std::string_view(refusal.what()).starts_with("WRONGHOST")};
    } catch (const std::runtime_error& error) {
      news = {news.report, error.what(), true};
    }
    failures_ = news.is_silent ? std::min(failures_ + 1, kFailuresWhenDown) : 0;
    sync_due_ = Clock::now() + (news.is_silent ? kRetryInterval : kSyncInterval);
    if (news.failure != logged_failure_ && failures_ != 1) {
      logged_failure_ = news.failure;
      local_.notice(fmt::format("The host {}: {}", link_.id(), news.failure.empty() ? "it answers" : news.failure));
    }
    const std::vector<std::string> down = local_.view()->standing.down;
    const bool is_down = failures_ == kFailuresWhenDown;
    if (is_down == (std::find(down.begin(), down.end(), link_.id()) != down.end())) return;
    local_.change([&](Standing& standing, ClusterMap&) {
      std::erase(standing.down, link_.id());
      if (is_down) standing.down.push_back(link_.id());
    });
  }

  LocalHost& local_;
  HostLink link_;
  int failures_ = 0;
  std::string logged_failure_;
  Clock::time_point sync_due_;

  std::mutex mutex_;  // for all that follows
  std::condition_variable changed_;
  std::deque<std::string> queue_;  // channels and messages by turns
  size_t queued_bytes_ = 0;
  uint64_t rounds_asked_ = 0;
  uint64_t rounds_done_ = 0;
  News news_;
  bool dismissed_ = false;
};

void Neighbours::follow_map() {
  const std::lock_guard guard(mutex_);
  const auto view = local_.view();
  if (std::exchange(epoch_, view->map.epoch) == view->map.epoch) return;
  std::erase_if(neighbours_, [&](const auto& each) {
    const bool gone = view->self == kNobody || view->map.index_of(each.first) == kNobody;
    if (gone) each.second->dismiss();
    return gone;
  });
  if (view->self == kNobody) return;
  for (const Member& member : view->map.members) {
    if (member.id == view->standing.id || neighbours_.contains(member.id)) continue;
    const auto& neighbour = neighbours_[member.id] = std::make_shared<Neighbour>(local_, member.id);
    std::thread(&Neighbour::run, neighbour).detach();
  }
}

void Neighbours::relay(const std::string& channel, const std::string& message) {
  const std::lock_guard guard(mutex_);
  for (const auto& [id, neighbour] : neighbours_) neighbour->relay(channel, message);
}

Neighbours::AllNews Neighbours::sync() {
  follow_map();
  std::unique_lock lock(mutex_);
  const auto neighbours = neighbours_;
  lock.unlock();
  std::map<std::string, uint64_t> rounds;
  for (const auto& [id, neighbour] : neighbours) rounds[id] = neighbour->ask();
  AllNews news;
  for (const auto& [id, neighbour] : neighbours) news[id] = neighbour->await(rounds[id]);
  return news;
}

}  // namespace shmdis::cluster
