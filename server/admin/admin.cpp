#include "server/admin/admin.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "redis-compat/error.h"
#include "redis-compat/table/command.h"
#include "server/admin/http_server.h"
#include "server/admin/json.h"
#include "server/log.h"

namespace shmdis::server {
namespace {

using httplib::Request;
using httplib::Response;
using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;
using Outcome = httplib::Server::HandlerResponse;

constexpr std::chrono::seconds kLockPatience(1);
// Routes are regular expressions, which recurse for each byte.
constexpr size_t kMostPathBytes = 512;
constexpr const char* kLimitRoute = R"(/limits/([\s\S]+))";
constexpr const char* kJson = "application/json";

Digest digest_of(std::string_view text) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

// Allows the page's one element of this kind, and no other.
std::string source_for(std::string_view element) {
  std::string_view text = admin_page();
  text.remove_prefix(text.find(fmt::format("<{}>", element)) + element.size() + 2);
  const Digest digest = digest_of(text.substr(0, text.find(fmt::format("</{}>", element))));
  unsigned char base64[2 * sizeof digest];
  EVP_EncodeBlock(base64, digest.data(), sizeof digest);
  return fmt::format("{}-src 'sha256-{}'", element, reinterpret_cast<const char*>(base64));
}

httplib::Headers security_headers() {
  return {{"Content-Security-Policy",
           fmt::format("default-src 'none'; {}; {}; connect-src 'self'; img-src data:; base-uri 'none'; "
                       "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
                       source_for("script"), source_for("style"))},
          {"X-Content-Type-Options", "nosniff"},
          {"Referrer-Policy", "no-referrer"},
          {"Cache-Control", "no-store"}};
}

void refuse(Response& response, int status, std::string_view message) {
  response.status = status;
  response.set_content(error_json(message), kJson);
}

void send_page(const Request& /*request*/, Response& response) {
  response.set_content(admin_page().data(), admin_page().size(), "text/html; charset=utf-8");
}

void explain_failure(const Request& /*request*/, Response& response, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const compat::CommandError& error) {
    refuse(response, 400, error.text.substr(error.text.find(' ') + 1));
  } catch (const shm::Busy&) {
    refuse(response, 503, "the store is busy; try again");
  } catch (const shm::OutOfMemory&) {
    refuse(response, 507, "the store is full");
  }
}

// For the library's own refusals, which have no body.
void explain_status(const Request& /*request*/, Response& response) {
  if (!response.body.empty()) return;
  std::string message = "the request is malformed, too large or too slow";
  if (response.status == 404) message = "no such resource";
  if (response.status == 413) message = fmt::format("the body is larger than {} bytes", HttpServer::kMostBodyBytes);
  refuse(response, response.status, message);
}

class Admin {
 public:
  Admin(shm::Transaction& transaction, const partition::Catalog& catalog, std::string_view token)
      : keyspace_(transaction, catalog), state_(compat::open_server_state(keyspace_)), token_(digest_of(token)) {
    transaction.set_patience(kLockPatience);
  }

  void add_routes(HttpServer& server) {
    server.set_default_headers(security_headers());
    server.set_pre_routing_handler(std::bind_front(&Admin::screen, this));
    server.set_exception_handler(explain_failure);
    server.set_error_handler(httplib::Server::Handler(explain_status));
    server.Get("/", send_page);
    server.Get("/healthz", [](const Request&, Response& response) { response.set_content("ok\n", "text/plain"); });
    server.Get("/status",
               [this](const Request&, Response& response) { response.set_content(to_json(report()), kJson); });
    server.Get("/metrics", [this](const Request&, Response& response) {
      response.set_content(to_metrics(report()), "text/plain; version=0.0.4; charset=utf-8");
    });
    server.Get(kLimitRoute, std::bind_front(&Admin::get_limit, this));
    server.Put(kLimitRoute, std::bind_front(&Admin::put_limit, this));
  }

 private:
  // Digests are compared, so the time taken says nothing of the token, not even its length.
  [[nodiscard]] bool has_token(const Request& request) const {
    constexpr std::string_view kScheme = "bearer ";
    const std::string header = request.get_header_value("Authorization");
    if (!compat::is_word(header.substr(0, kScheme.size()), kScheme)) return false;
    return CRYPTO_memcmp(digest_of(header.substr(kScheme.size())).data(), token_.data(), token_.size()) == 0;
  }

  // Runs before any body is read.
  Outcome screen(const Request& request, Response& response) const {
    const bool reads = request.method == "GET" || request.method == "HEAD";
    if (!(reads && request.path == "/healthz") && !has_token(request)) {
      response.set_header("WWW-Authenticate", "Bearer");
      // A browser cannot send the header by itself. The page holds no data, and asks for the token.
      request.path == "/" ? send_page(request, response) : refuse(response, 401, "a valid bearer token is needed");
      response.status = 401;
    } else if (request.path.size() > kMostPathBytes) {
      refuse(response, 414, "the path is too long");
    } else if (const bool is_limit = request.path.starts_with("/limits/");
               !reads && !(is_limit && request.method == "PUT")) {
      response.set_header("Allow", is_limit ? "GET, HEAD, PUT" : "GET, HEAD");
      refuse(response, 405, "the method is not allowed here");
    } else {
      return Outcome::Unhandled;
    }
    return Outcome::Handled;
  }

  Report report() {
    const std::lock_guard guard(mutex_);
    return take_report(keyspace_, state_);
  }

  void transact(FunctionRef<void()> work) {
    const std::lock_guard guard(mutex_);
    keyspace_.read_clock();
    keyspace_.transact(work);
  }

  void get_limit(const Request& request, Response& response) {
    std::optional<compat::RatePolicy> policy;
    transact([&] { policy = compat::find_rate_policy(keyspace_, request.matches.str(1)); });
    policy ? response.set_content(to_json(*policy), kJson) : refuse(response, 404, "no such rate policy");
  }

  void put_limit(const Request& request, Response& response) {
    const compat::RatePolicy policy = parse_policy(request.body);
    transact([&] { compat::store_rate_policy(keyspace_, request.matches.str(1), policy); });
    log_notice("The admin endpoint set the rate policy '{}' to {} {} in {} ms, burst {}", request.matches.str(1),
               compat::algorithm_name(policy), policy.limit, policy.period_ms, policy.burst);
    response.set_content(to_json(policy), kJson);
  }

  std::mutex mutex_;  // the threads share one slot
  partition::Keyspace keyspace_;
  const compat::ServerState& state_;
  Digest token_;
};

}  // namespace

Service admin_service(const partition::Catalog& catalog, const shm::Descriptor& listener, std::string_view token) {
  // The library trims a header's value and decodes escapes in it, so such a token could never match.
  const auto is_unfit = [](unsigned char byte) { return byte < ' ' || byte == '%'; };
  if (std::ranges::any_of(token, is_unfit) || token.ends_with(' ')) {
    throw std::runtime_error("admin-token must not have a '%' or a control character, or end with a space");
  }
  const auto run = [&catalog, &listener, token](shm::Transaction& transaction) {
    Admin admin(transaction, catalog, token);
    HttpServer server;
    admin.add_routes(server);
    server.serve(listener);
  };
  return {"The admin endpoint", 'A', compat::kAdminSlot, run};
}

}  // namespace shmdis::server
