// The methods of shmdis.Store that must be fast.
#include <memory>
#include <vector>

#include "client/python/native/arguments.h"
#include "client/python/native/attachment.h"
#include "client/python/native/codec.h"

namespace shmdis::python {
namespace {

// They would change a handle that other calls go on to use.
constexpr std::string_view kSessionCommands[] = {"multi", "watch", "select", "hello",
                                                 "reset", "quit",  "exec",   "discard"};

void require_stateless(const Requests& requests) {
  for (const std::string_view name : kSessionCommands) {
    if (requests.name() != name) continue;
    PyErr_Format(PyExc_ValueError,
                 "'%s' needs a session of its own: use execute_many(atomic=True), connect(db=...) or shmdis.pool()",
                 name.data());
    throw Raised();
  }
}

Object raise_if_error(Object reply) {
  if (!PyExceptionInstance_Check(reply.get())) return reply;
  PyErr_SetObject(PyExceptionInstance_Class(reply.get()), reply.get());
  throw Raised();
}

class Store {
 public:
  explicit Store(PyObject* arguments) {
    const char* directory = nullptr;
    const char* database = nullptr;
    PyObject* codec = nullptr;
    if (PyArg_ParseTuple(arguments, "ysO", &directory, &database, &codec) == 0) throw Raised();
    directory_ = directory;
    database_ = database;
    codec_ = std::make_unique<Codec>(codec);
    idle_.push_back(attach());
  }

  Object get(const Arguments& given) {
    const auto [key, missing] = bind(given, 1, {"key", "default"});
    const Word name(key, *codec_);
    const char* value = nullptr;
    size_t size = 0;
    const Loan loan(*this);
    if (loan->call(shmdis_get, name.data(), name.size(), &value, &size) == 1) return codec_->text({value, size});
    return Object::share(missing != nullptr ? missing : Py_None);
  }

  Object set(const Arguments& given) {
    put(given, shmdis_set);
    return Object::none();
  }

  Object add(const Arguments& given) { return Object::boolean(put(given, shmdis_add) == 1); }

  Object remove(const Arguments& given) {
    const auto [key] = bind(given, 1, {"key"});
    return Object::boolean(call_on(key, shmdis_delete) == 1);
  }

  Object incr(const Arguments& given) {
    const auto [key, amount, initial, ttl] = bind(given, 1, {"key", "amount", "initial", "ttl"});
    int64_t sum = 0;
    call_on(key, shmdis_incr, to_integer(amount, 1), to_integer(initial), to_ttl_ms(ttl), &sum);
    return Object(PyLong_FromLongLong(sum));
  }

  Object hit(const Arguments& given) {
    const auto [key, policy, cost] = bind(given, 2, {"key", "policy", "cost"});
    const char* policy_name = nullptr;
    if (PyArg_Parse(policy, "s", &policy_name) == 0) throw Raised();
    shmdis_quota quota{};
    const bool allowed = call_on(key, shmdis_rate_hit, policy_name, to_integer(cost, 1), &quota) == 1;
    const auto seconds = [](int64_t ms) { return ms < 0 ? HUGE_VAL : static_cast<double>(ms) / 1000; };
    const Object fields(Py_BuildValue("((OLdd))", allowed ? Py_True : Py_False, static_cast<long long>(quota.remaining),
                                      seconds(quota.wait_ms), seconds(quota.reset_ms)));
    // A named tuple's own constructor is written in Python.
    const auto make_tuple = reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
    return Object(make_tuple(reinterpret_cast<PyTypeObject*>(quota_class_.get()), fields.get(), nullptr));
  }

  Object acquire(const Arguments& given) {
    const auto [key, ttl, wait] = bind(given, 3, {"key", "ttl", "wait"});
    int64_t token = 0;
    const bool acquired = call_on(key, shmdis_lock, to_milliseconds(ttl), to_milliseconds(wait), &token) == 1;
    return acquired ? Object(PyLong_FromLongLong(token)) : Object::none();
  }

  Object renew(const Arguments& given) {
    const auto [key, token, ttl] = bind(given, 3, {"key", "token", "ttl"});
    return Object::boolean(call_on(key, shmdis_renew, to_integer(token), to_milliseconds(ttl)) == 1);
  }

  Object release(const Arguments& given) {
    const auto [key, token] = bind(given, 2, {"key", "token"});
    return Object::boolean(call_on(key, shmdis_unlock, to_integer(token)) == 1);
  }

  Object execute(const Arguments& given) {
    if (given.keywords != nullptr) raise(PyExc_TypeError, "execute() takes no keyword arguments");
    Requests requests(*codec_);
    requests.add({given.values, static_cast<size_t>(given.count)});
    require_stateless(requests);
    const Loan loan(*this);
    std::string_view reply = loan->execute(requests.text(), requests.runs_script());
    return raise_if_error(codec_->parse(reply));
  }

  Object execute_many(const Arguments& given) {
    const auto [commands, atomic] = bind(given, 1, {"commands", "atomic"});
    const bool is_atomic = is_true(atomic);
    Requests requests(*codec_);
    if (is_atomic) requests.add("multi");
    for_each(commands, [&](PyObject* command) {
      requests.add(command);
      require_stateless(requests);
    });
    if (is_atomic) requests.add("exec");

    Loan loan(*this);
    std::string_view replies;
    try {
      replies = loan->execute(requests.text(), true);
    } catch (const Raised&) {
      loan.forfeit();  // it may have stopped between MULTI and EXEC
      throw;
    }
    Object results(PyList_New(0));
    while (!replies.empty()) {
      Object reply = codec_->parse(replies);
      if (is_atomic) {
        results = raise_if_error(std::move(reply));
      } else if (PyList_Append(results.get(), reply.get()) != 0) {
        throw Raised();
      }
    }
    return results;
  }

  Object close(const Arguments& /*given*/) {
    closed_ = true;
    idle_.clear();
    return Object::none();
  }

 private:
  // A handle for one call. Threads share one until a call has to wait, so they do not each use up a slot of the store.
  class Loan {
   public:
    explicit Loan(Store& store) : store_(store) {
      if (store.idle_.empty()) {
        attachment_ = store.attach();
      } else {
        attachment_ = std::move(store.idle_.back());
        store.idle_.pop_back();
      }
    }
    ~Loan() {
      if (attachment_ && !store_.closed_) store_.idle_.push_back(std::move(attachment_));
    }
    Attachment* operator->() const { return attachment_.get(); }
    void forfeit() { attachment_.reset(); }

   private:
    Store& store_;
    std::unique_ptr<Attachment> attachment_;
  };

  std::unique_ptr<Attachment> attach() {
    if (closed_) raise_closed();
    auto attachment = std::make_unique<Attachment>(directory_.c_str(), closed_);
    attachment->call(shmdis_select, database_.c_str());
    attachment->execute("HELLO 3\r\n", false);
    return attachment;
  }

  template <class Function, class... Argument>
  int call_on(PyObject* key, Function function, Argument... argument) {
    const Word name(key, *codec_);
    return Loan(*this)->call(function, name.data(), name.size(), argument...);
  }

  int put(const Arguments& given, decltype(shmdis_set) function) {
    const auto [key, value, ttl] = bind(given, 2, {"key", "value", "ttl"});
    const Word bytes(value, *codec_);
    return call_on(key, function, bytes.data(), bytes.size(), to_ttl_ms(ttl));
  }

  std::string directory_;
  std::string database_;
  std::unique_ptr<Codec> codec_;
  const Object quota_class_ = defined_in_python("Quota");
  std::atomic<bool> closed_ = false;
  std::vector<std::unique_ptr<Attachment>> idle_;  // guarded by the GIL
};

}  // namespace

PyObject* define_store() {
  using C = Class<Store>;
  static PyMethodDef methods[] = {
      C::method<&Store::get>("get", "get($self, key, default=None)\n--\n\nThe key's value, or the default."),
      C::method<&Store::set>("set", "set($self, key, value, ttl=None)\n--\n\nStores a value, for ttl seconds."),
      C::method<&Store::add>("add", "add($self, key, value, ttl=None)\n--\n\nLike set, but False if the key exists."),
      C::method<&Store::remove>("delete", "delete($self, key)\n--\n\nRemoves a key. False if there was none."),
      C::method<&Store::incr>("incr",
                              "incr($self, key, amount=1, initial=0, ttl=None)\n--\n\n"
                              "Adds to an integer. A missing key is first set to initial, for ttl seconds."),
      C::method<&Store::hit>("hit", "hit($self, key, policy, cost=1)\n--\n\nCounts a hit against a rate limit."),
      C::method<&Store::acquire>("_acquire", nullptr),
      C::method<&Store::renew>("_renew", nullptr),
      C::method<&Store::release>("_release", nullptr),
      C::method<&Store::execute>("execute", "execute($self, *words)\n--\n\nRuns any command, and returns its reply."),
      C::method<&Store::execute_many>("execute_many",
                                      "execute_many($self, commands, atomic=False)\n--\n\n"
                                      "Runs commands. One that fails has a CommandError in place of its reply."),
      C::method<&Store::close>("close", "close($self)\n--\n\nDetaches. Calls that are waiting raise StoreError."),
      {}};
  return C::define("shmdis._native.Store", methods);
}

}  // namespace shmdis::python
