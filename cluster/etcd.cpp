#include "cluster/etcd.h"

#include <fmt/format.h>
#include <httplib.h>
#include <openssl/evp.h>
#include <rapidjson/document.h>
#include <rapidjson/pointer.h>
#include <rapidjson/writer.h>

#include "shm/decimal.h"

namespace shmdis::cluster {
namespace {

using namespace std::chrono_literals;

constexpr auto kConnectTime = 1s;
constexpr auto kReplyTime = 3s;
// A watch whose connection is lost without a word is as deaf as this long.
constexpr auto kWatchTime = 10s;

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (size < padding) throw std::runtime_error("etcd gave a value that is not base64");
  bytes.resize(static_cast<size_t>(size - padding));
  return bytes;
}

std::string to_json(const std::string& text) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer(buffer).String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  return buffer.GetString();
}

}  // namespace

// Its members are found by JSON pointers. etcd leaves out those that are zero, and writes numbers as strings.
class Etcd::Reply {
 public:
  explicit Reply(const std::string& json) { document_.Parse<rapidjson::kParseIterativeFlag>(json.c_str()); }

  [[nodiscard]] std::string text(const char* path) const {
    const rapidjson::Value* value = rapidjson::Pointer(path).Get(document_);
    return value != nullptr && value->IsString() ? value->GetString() : "";
  }
  [[nodiscard]] int64_t number(const char* path) const { return parse_integer(text(path)).value_or(0); }
  [[nodiscard]] bool has(const char* path) const { return rapidjson::Pointer(path).Get(document_) != nullptr; }

 private:
  rapidjson::Document document_;
};

Etcd::Etcd(const compat::Settings& settings)
    : user_(settings.cluster_etcd_user), password_(settings.cluster_etcd_password) {
  std::istringstream list(settings.cluster_etcd);
  for (std::string url; std::getline(list, url, ',');) {
    static const std::regex form(R"((https?://(\[[0-9a-fA-F:]+\]|[-\w.]+)(:(\d{1,5}))?)/?)");
    std::smatch match;
    if (!std::regex_match(url, match, form) || (match[4].matched && std::stoi(match[4]) > UINT16_MAX)) {
      throw std::runtime_error(fmt::format("cluster-etcd has '{}', not a URL such as http://10.0.0.1:2379", url));
    }
    auto client =
        std::make_unique<httplib::Client>(match[1], settings.cluster_etcd_cert_file, settings.cluster_etcd_key_file);
    if (!client->is_valid()) throw std::runtime_error("cluster-etcd-cert-file or cluster-etcd-key-file is unusable");
    if (!settings.cluster_etcd_ca_file.empty()) client->set_ca_cert_path(settings.cluster_etcd_ca_file);
    client->set_connection_timeout(kConnectTime);
    client->set_keep_alive(true);
    client->set_tcp_nodelay(true);
    clients_.push_back(std::move(client));
    urls_.push_back(match[1]);
  }
}

Etcd::~Etcd() = default;

Etcd::Reply Etcd::post_once(const std::string& path, const std::string& body) {
  httplib::Client& client = *clients_[current_];
  client.set_read_timeout(kReplyTime);
  const httplib::Headers headers = token_.empty() ? httplib::Headers() : httplib::Headers{{"Authorization", token_}};
  const httplib::Result result = client.Post(path, headers, body, "application/json");
  if (!result) {
    const bool distrusted = result.error() == httplib::Error::SSLServerVerification;
    throw std::runtime_error(distrusted ? "its certificate is not trusted; see cluster-etcd-ca-file"
                                        : fmt::format("no answer ({})", httplib::to_string(result.error())));
  }
  Reply reply(result->body);
  if (result->status != 200 || !(reply.has("/header") || reply.has("/result"))) {
    constexpr size_t kMostQuotedBytes = 200;
    const std::string message = reply.text("/message");
    throw std::runtime_error(message.empty() ? result->body.substr(0, kMostQuotedBytes) : message);
  }
  return reply;
}

// The first address gets a second chance, since its connection or its token may only have gone stale.
Etcd::Reply Etcd::post(const std::string& path, const std::string& body) {
  std::vector<std::string> failures(clients_.size());
  for (size_t attempt = 0; attempt <= clients_.size(); ++attempt) {
    try {
      if (!user_.empty() && token_.empty()) {
        const std::string login = fmt::format(R"({{"name":{},"password":{}}})", to_json(user_), to_json(password_));
        token_ = post_once("/v3/auth/authenticate", login).text("/token");
      }
      return post_once(path, body);
    } catch (const std::runtime_error& error) {
      token_.clear();
      failures[current_] = fmt::format("etcd at {}: {}", urls_[current_], error.what());
      current_ = (current_ + 1) % clients_.size();
    }
  }
  throw std::runtime_error(fmt::to_string(fmt::join(failures, "; ")));
}

std::optional<Etcd::Entry> Etcd::get(const std::string& key) {
  const Reply reply = post("/v3/kv/range", fmt::format(R"({{"key":"{}"}})", to_base64(key)));
  read_revision_ = reply.number("/header/revision");
  if (!reply.has("/kvs/0")) return std::nullopt;
  return Entry{from_base64(reply.text("/kvs/0/value")), reply.number("/kvs/0/mod_revision")};
}

bool Etcd::replace(const std::string& key, int64_t revision, const std::string& value) {
  const std::string body =
      fmt::format(R"({{"compare":[{{"key":"{0}","target":"MOD","result":"EQUAL","mod_revision":"{1}"}}],)"
                  R"("success":[{{"request_put":{{"key":"{0}","value":"{2}"}}}}]}})",
                  to_base64(key), revision, to_base64(value));
  return post("/v3/kv/txn", body).has("/responses/0");
}

void Etcd::await_change(const std::string& key) {
  httplib::Request request;
  request.method = "POST";
  request.path = "/v3/watch";
  if (!token_.empty()) request.set_header("Authorization", token_);
  request.body =
      fmt::format(R"({{"create_request":{{"key":"{}","start_revision":"{}"}}}})", to_base64(key), read_revision_ + 1);
  // The first line confirms the watch, and whatever follows it is news.
  bool confirmed = false;
  request.content_receiver = [&](const char* data, size_t size, uint64_t /*offset*/, uint64_t /*total*/) {
    if (confirmed) return false;
    const size_t end = std::string_view(data, size).find('\n');
    confirmed = end != std::string_view::npos;
    return !confirmed || end + 1 == size;
  };
  clients_[current_]->set_read_timeout(kWatchTime);
  clients_[current_]->send(request);
}

int64_t Etcd::put_leased(const std::string& key, const std::string& value, int64_t ttl_seconds) {
  const int64_t lease = post("/v3/lease/grant", fmt::format(R"({{"TTL":"{}"}})", ttl_seconds)).number("/ID");
  post("/v3/kv/put",
       fmt::format(R"({{"key":"{}","value":"{}","lease":"{}"}})", to_base64(key), to_base64(value), lease));
  return lease;
}

bool Etcd::renew(int64_t lease) {
  return post("/v3/lease/keepalive", fmt::format(R"({{"ID":"{}"}})", lease)).number("/result/TTL") > 0;
}

}  // namespace shmdis::cluster
