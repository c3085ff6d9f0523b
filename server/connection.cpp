#include "server/connection.h"

#include <sys/socket.h>

#include "server/capacity.h"
#include "server/log.h"
#include "server/worker.h"

namespace shmdis::server {
namespace {

using compat::count;

constexpr int64_t kRetryMs = 1;
constexpr size_t kMostReadBytes = 4 * 1024 * 1024;
constexpr size_t kTrailingBytes = 1024;  // for the options that may follow a large word
// Output is sent in the middle of a long pipeline once there is this much.
constexpr size_t kEagerSendBytes = 128 * 1024;
constexpr size_t kMostBriefBytes = 512;
constexpr size_t kKeptOutputBytes = 1024 * 1024;
constexpr uint64_t kMostUnauthenticatedInputBytes = 1024 * 1024;
constexpr uint64_t kMostUnauthenticatedOutputBytes = 64 * 1024;
// What it takes to run a request, for each of its words.
constexpr size_t kWordOverheadBytes = sizeof(std::string_view) + sizeof(uint64_t) + sizeof(uint32_t);

constexpr std::string_view kQueryLimitError =
    "-ERR Closing the connection: its input passed client-query-buffer-limit\r\n";
constexpr std::string_view kEvictionError =
    "-OOM Closing the connection: it needs more memory than clients may have (see maxmemory-clients)\r\n";

int64_t now_ms() { return partition::Keyspace::system_time_ms(); }

}  // namespace

Connection::Connection(Worker& worker, shm::Descriptor socket, compat::ClientLabels labels)
    : worker_(worker), engine_(worker.engine()), socket_(std::move(socket)) {
  this->labels = std::move(labels);
  uv_poll_init(worker.loop(), &poll_, socket_.get());
  uv_timer_init(worker.loop(), &timer_);
  poll_.data = timer_.data = this;
  engine_.connect(*this, socket_.get());
  settle();
}

void Connection::on_socket_event(int status, int events) {
  // On an error libuv stops polling. Requests that came before it are still to be run.
  if (status < 0) polled_events_ = 0;
  if (status < 0 || (events & UV_READABLE) != 0) {
    const bool gathers = was_brief_ && modes == 0 && input_.empty() && !worker_.served_last(*this);
    if (!gathers) worker_.run_gathered();  // they came first
    if (!closed_) receive(gathers);
  }
  worker_.resume_soon(*this);
}

// Room for all of a large word at once saves moving it as it grows. The client is believed once it has sent a good
// part.
size_t Connection::next_read_bytes() const {
  const bool believed = input_.size() >= Workbench::kReadBytes / 2 && parser_.awaited_bytes() != 0;
  const size_t wanted = believed ? parser_.awaited_bytes() + kTrailingBytes : input_.size();
  if (believed && wanted <= input_.room() + kTrailingBytes) return input_.room();
  return std::clamp(wanted, Workbench::kReadBytes, kMostReadBytes);
}

void Connection::receive(bool gathers) try {
  if ((modes & compat::kKilled) != 0) return;
  Workbench& bench = worker_.workbench();
  const bool continues = !input_.empty();
  const size_t most = continues ? next_read_bytes() : Workbench::kReadBytes;
  char* target = continues ? input_.reserve(most) : bench.input;
  const ssize_t result = recv(socket_.get(), target, most, 0);
  if (result <= 0) {
    input_ended_ = result == 0 || (errno != EAGAIN && errno != EINTR);
    return;
  }
  const auto size = static_cast<size_t>(result);
  count(engine_.statistics().reads);
  count(engine_.statistics().input_bytes, size);
  activity.input_bytes += size;
  if (continues) {
    input_.extend_to(target + size);
    input_.consume(run_requests(input_.view()));
  } else if (const std::string_view input(target, size); gathers) {
    input_.append(input);
    bench.gathered.append(input.substr(0, kMostBriefBytes));
  } else {
    input_.append(input.substr(run_requests(input)));
  }

  const compat::Settings& settings = engine_.settings();
  const uint64_t limit =
      engine_.access().must_log_in(*this) ? kMostUnauthenticatedInputBytes : settings.client_query_buffer_limit_bytes;
  if (input_.size() + queue.size_bytes() > limit) {
    log_warning("Closing client id={} addr={}, which passed the query buffer limit", id, labels.address);
    count(engine_.statistics().query_limit_disconnections);
    last_error_ = kQueryLimitError;
    modes |= compat::kKilled;
  }
} catch (const std::bad_alloc&) {
  evict();
}

size_t Connection::run_requests(std::string_view input) {
  Workbench& bench = worker_.workbench();
  resp::Buffer& output = reply.buffer();
  if (output.capacity() == 0 && bench.spare_outputs > 0) output.swap(bench.outputs[--bench.spare_outputs]);
  engine_.refresh();
  output.set_most_bytes(activity.no_evict ? SIZE_MAX : worker_.client_memory().limit_bytes());
  size_t used = 0;
  size_t requests_run = 0;
  const uint64_t sent_bytes = activity.output_bytes;
  while (used < input.size() && (modes & compat::kHalted) == 0) {
    const compat::Settings& settings = engine_.settings();
    const resp::Parser::Limits limits{settings.proto_max_bulk_len, !engine_.access().must_log_in(*this)};
    const std::string fault = parser_.parse(input.substr(used), limits, bench.batch);
    const auto requests = bench.batch.requests();
    if (requests.empty()) {
      used += bench.batch.input_end();
      if (!fault.empty()) refuse(fault);
      break;
    }
    const size_t done = engine_.run(*this, bench.batch);
    requests_run += done;
    if (done > 0) used += requests[done - 1].input_end;
    if (output.size() >= kEagerSendBytes) {
      if ((polled_events_ & UV_WRITABLE) == 0) send();
      enforce_output_limit();
    }
  }
  was_brief_ = input.size() + output.size() <= kMostBriefBytes && activity.output_bytes == sent_bytes;
  worker_.note_exchange(this, requests_run);
  return used;
}

void Connection::refuse(std::string_view fault) {
  log_verbose("Protocol error ({}) from client id={} addr={}", fault, id, labels.address);
  engine_.reply_error(reply, fmt::format("ERR Protocol error: {}", fault));
  modes |= compat::kClosing;
}

void Connection::send() {
  resp::Buffer& output = reply.buffer();
  if (output.empty() || (modes & compat::kKilled) != 0) return;
  const ssize_t result = ::send(socket_.get(), output.data(), output.size(), MSG_NOSIGNAL);
  if (result < 0) {
    if (errno != EAGAIN && errno != EINTR) modes |= compat::kKilled;
    return;
  }
  const auto size = static_cast<size_t>(result);
  output.consume(size);
  count(engine_.statistics().writes);
  count(engine_.statistics().output_bytes, size);
  activity.output_bytes += size;
  if (!output.empty()) activity.last_active_ms = now_ms();
}

// After the replies that it is owed, if the socket takes them all at once.
void Connection::send_last_error() {
  for (const std::string_view bytes : {reply.buffer().view(), last_error_}) {
    if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) return;
  }
}

void Connection::count_memory() {
  const size_t held_bytes =
      (modes & compat::kKilled) != 0 || closed_
          ? 0
          : input_.size() + parser_.waiting_words() * kWordOverheadBytes + queue.size_bytes() + reply.buffer().size();
  if (held_bytes == held_bytes_) return;
  const size_t old_bytes = std::exchange(held_bytes_, held_bytes);
  worker_.client_memory().change(old_bytes, held_bytes);
  if (held_bytes > old_bytes) worker_.evict_clients();
}

void Connection::evict() {
  lacked_memory = true;
  modes |= compat::kKilled;
  count_memory();
}

void Connection::enforce_output_limit() {
  const compat::Settings& settings = engine_.settings();
  compat::OutputBufferLimit limit =
      (modes & compat::kSubscribed) != 0 ? settings.pubsub_output_limit : settings.normal_output_limit;
  if (engine_.access().must_log_in(*this)) limit.hard_bytes = kMostUnauthenticatedOutputBytes;
  const size_t size = reply.buffer().size();
  bool over = limit.hard_bytes != 0 && size >= limit.hard_bytes;
  if (limit.soft_bytes == 0 || size < limit.soft_bytes) {
    over_soft_limit_since_ms_ = 0;
  } else {
    if (over_soft_limit_since_ms_ == 0) over_soft_limit_since_ms_ = now_ms();
    over |= static_cast<uint64_t>(now_ms() - over_soft_limit_since_ms_) / 1000 > limit.soft_seconds;
  }
  if (!over || (modes & compat::kKilled) != 0) return count_memory();
  log_warning("Closing client id={} addr={}, which passed its output buffer limit", id, labels.address);
  count(engine_.statistics().output_limit_disconnections);
  modes |= compat::kKilled;
}

// Brings the socket, the timer and the shared record in line with the session's state.
void Connection::settle() {
  resp::Buffer& output = reply.buffer();
  // Before the reply leaves, so that its reader finds the record up to date.
  activity.unparsed_bytes = input_.size();
  activity.spare_input_bytes = input_.room();
  compat::Engine::publish_activity(*this);
  send();
  !output.empty() || over_soft_limit_since_ms_ != 0 ? enforce_output_limit() : count_memory();
  engine_.publish_output(*this);

  const bool parked = (modes & compat::kParked) != 0;
  const bool paused = parked && (modes & compat::kPaused) != 0;
  const bool finished =
      (modes & compat::kClosing) != 0 || (input_ended_ && (!parked || paused) && (modes & compat::kAwaiting) == 0);
  if ((modes & compat::kKilled) != 0 || (finished && (output.empty() || (modes & compat::kBlocked) != 0)))
    return close();
  if (worker_.is_leaving() && depart()) return;

  if (output.empty() && output.capacity() != 0) {
    Workbench& bench = worker_.workbench();
    if (output.capacity() <= kKeptOutputBytes / (bench.spare_outputs + 1) &&
        bench.spare_outputs < bench.outputs.size()) {
      output.swap(bench.outputs[bench.spare_outputs++]);
    }
    output.release();
  }
  if (input_.empty() && input_.capacity() != 0) input_.release();

  const int events = (finished || input_ended_ ? 0 : UV_READABLE) | (output.empty() ? 0 : UV_WRITABLE);
  if (events != polled_events_) {
    polled_events_ = events;
    uv_poll_start(&poll_, events, [](uv_poll_t* poll, int status, int ready) {
      static_cast<Connection*>(poll->data)->on_socket_event(status, ready);
    });
  }
  if (parked && !paused) {
    start_timer(kRetryMs);
  } else if (paused || ((modes & compat::kBlocked) != 0 && blocked_until_ms != compat::kNoDeadline)) {
    start_timer(blocked_until_ms - now_ms() + 1);
  }
}

void Connection::start_timer(int64_t delay_ms) {
  uv_update_time(worker_.loop());
  uv_timer_start(
      &timer_, [](uv_timer_t* timer) { static_cast<Connection*>(timer->data)->on_timer(); },
      static_cast<uint64_t>(std::max(delay_ms, kRetryMs)), 0);
}

void Connection::on_timer() {
  if (closed_) return leave_engine();
  modes &= ~compat::kParked;
  if ((modes & compat::kBlocked) != 0 && now_ms() > blocked_until_ms) engine_.time_out(*this);
  resume();
}

void Connection::run_waiting_input() try {
  if (!closed_ && !input_.empty()) input_.consume(run_requests(input_.view()));
} catch (const std::bad_alloc&) {
  evict();
}

void Connection::resume() {
  run_waiting_input();
  if (!closed_) settle();
}

void Connection::serve_aside(bool readable) {
  if (closed_ || (!readable && (modes & compat::kParked) == 0 && reply.buffer().empty() && input_.empty())) return;
  modes &= ~compat::kParked;
  if (readable) receive(false);
  resume();
}

void Connection::check_timeouts(int64_t now_ms) {
  if (closed_) return;
  const int64_t timeout_ms = int64_t{engine_.settings().timeout_seconds} * 1000;
  const bool may_idle =
      (modes & (compat::kBlocked | compat::kAwaiting | compat::kParked | compat::kSubscribed | compat::kMonitoring)) !=
      0;
  if (timeout_ms != 0 && !may_idle && now_ms - activity.last_active_ms > timeout_ms) {
    log_verbose("Closing idle client id={} addr={}", id, labels.address);
    return close();
  }
  if (!reply.buffer().empty()) settle();
}

void Connection::close() {
  if (std::exchange(closed_, true)) return;
  if (lacked_memory) {
    log_warning("Closing client id={} addr={}, as clients may hold only {} (see maxmemory-clients)", id, labels.address,
                describe_size(worker_.client_memory().limit_bytes()));
    count(engine_.statistics().evicted_clients);
    last_error_ = kEvictionError;
  }
  if (!last_error_.empty()) send_last_error();
  count_memory();
  close_handle(reinterpret_cast<uv_handle_t*>(&poll_));
  worker_.note_closed();
  leave_engine();
  socket_.reset();
}

void Connection::leave_engine() {
  if (!engine_.disconnect(*this)) return start_timer(kRetryMs);
  close_handle(reinterpret_cast<uv_handle_t*>(&timer_));
}

void Connection::close_handle(uv_handle_t* handle) {
  uv_close(handle, [](uv_handle_t* closed) {
    auto* connection = static_cast<Connection*>(closed->data);
    if (--connection->open_handles_ == 0) connection->worker_.destroy(*connection);
  });
}

}  // namespace shmdis::server
