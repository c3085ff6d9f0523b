// What takes the place of a redis-py connection's socket: commands run as they are sent, and replies wait to be read.
#include <optional>

#include "client/python/native/arguments.h"
#include "client/python/native/attachment.h"
#include "client/python/native/codec.h"

namespace shmdis::python {
namespace {

bool asks_for_server(std::string_view reply) {
  return reply.starts_with("-ERR '") &&
         reply.ends_with("' needs a connection to the server, and this client is attached to the store\r\n");
}

class Channel {
 public:
  explicit Channel(PyObject* arguments) {
    const char* directory = nullptr;
    PyObject* codec = nullptr;
    PyObject* timeout = nullptr;
    if (PyArg_ParseTuple(arguments, "yOO", &directory, &codec, &timeout) == 0) throw Raised();
    codec_.emplace(codec);
    attachment_.emplace(directory, closed_, std::chrono::milliseconds(to_milliseconds(timeout)));
  }

  Object send(const Arguments& given) {
    const auto [words] = bind(given, 1, {"words"});
    const Turn turn(*this);
    Requests requests(*codec_);
    requests.add(words);
    const std::string_view reply = run(requests.text(), requests.runs_script());
    if (asks_for_server(reply)) return Object::boolean(false);
    keep(reply);
    return Object::boolean(true);
  }

  Object pack(const Arguments& given) {
    const auto [commands] = bind(given, 1, {"commands"});
    Requests requests(*codec_);
    for_each(commands, [&](PyObject* command) { requests.add(command); });
    return codec_->text(requests.text(), true);
  }

  Object send_packed(const Arguments& given) {
    const auto [requests] = bind(given, 1, {"requests"});
    const Turn turn(*this);
    keep(run(Word(requests, *codec_).view(), true));
    return Object::none();
  }

  Object can_read(const Arguments& /*given*/) { return Object::boolean(!unread_.empty()); }

  Object read(const Arguments& given) {
    const auto [raw] = bind(given, 1, {"raw"});
    const Turn turn(*this);
    if (unread_.empty()) raise(defined_in_python("StoreError").get(), "no command is waiting for its reply");
    return codec_->parse(unread_, is_true(raw));
  }

  Object close(const Arguments& /*given*/) {
    closed_ = true;
    if (!busy_) detach();
    return Object::none();
  }

 private:
  // Another thread or a signal handler may run in the middle of a call.
  class Turn {
   public:
    explicit Turn(Channel& channel) : channel_(channel) {
      if (channel.closed_) raise_closed();
      if (std::exchange(channel.busy_, true)) raise(PyExc_RuntimeError, "this connection is in use by another call");
    }
    ~Turn() {
      channel_.busy_ = false;
      if (channel_.closed_) channel_.detach();
    }

   private:
    Channel& channel_;
  };

  void detach() {
    unread_ = {};
    attachment_.reset();
  }

  // Replies are read where libshmdis left them, unless more is sent first.
  std::string_view run(std::string_view requests, bool may_be_long) {
    std::string(unread_).swap(set_aside_);
    unread_ = set_aside_;
    return attachment_->execute(requests, may_be_long);
  }
  void keep(std::string_view replies) { unread_ = unread_.empty() ? replies : set_aside_.append(replies); }

  std::optional<Codec> codec_;
  std::atomic<bool> closed_ = false;
  bool busy_ = false;
  std::optional<Attachment> attachment_;
  std::string set_aside_;
  std::string_view unread_;
};

}  // namespace

PyObject* define_channel() {
  using C = Class<Channel>;
  static PyMethodDef methods[] = {
      C::method<&Channel::send>("send", "Runs one command. False if it needs the server, and so was not run."),
      C::method<&Channel::pack>("pack", "The RESP requests for some commands."),
      C::method<&Channel::send_packed>("send_packed", "Runs RESP requests."),
      C::method<&Channel::can_read>("can_read", "Whether a reply is waiting."),
      C::method<&Channel::read>("read", "Takes the next reply. An error is returned, not raised."),
      C::method<&Channel::close>("close", "Detaches, and ends another thread's wait."),
      {}};
  return C::define("shmdis._native.Channel", methods);
}

}  // namespace shmdis::python
