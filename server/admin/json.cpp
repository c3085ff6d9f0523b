#include "server/admin/json.h"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/writer.h>

#include "redis-compat/error.h"

namespace shmdis::server {
namespace {

using compat::fail;

class Json : public rapidjson::Writer<rapidjson::StringBuffer> {
 public:
  static std::string object(FunctionRef<void(Json&)> write_members) {
    rapidjson::StringBuffer buffer;
    Json json(buffer);
    json.StartObject();
    write_members(json);
    json.EndObject();
    return std::string(buffer.GetString(), buffer.GetSize()) + '\n';
  }

  void text(const char* name, std::string_view value) {
    Key(name);
    String(value.data(), static_cast<rapidjson::SizeType>(value.size()));
  }
  void number(const char* name, std::integral auto value) {
    Key(name);
    Int64(static_cast<int64_t>(value));
  }
  void objects(const char* name, const auto& items, const auto& write_members) {
    Key(name);
    StartArray();
    for (const auto& item : items) {
      StartObject();
      write_members(item);
      EndObject();
    }
    EndArray();
  }

 private:
  using Writer::Writer;
};

void write_policy(Json& json, const compat::RatePolicy& policy) {
  json.text("algorithm", compat::algorithm_name(policy));
  json.number("limit", policy.limit);
  json.number("period_ms", policy.period_ms);
  json.number("burst", policy.burst);
}

void write_database(Json& json, const partition::DictionaryFigures& database) {
  json.number("db", database.index);
  json.text("name", database.name);
  json.text("policy", policy_name(database.policy));
  json.number("capacity", database.capacity_bytes);
  json.number("used", database.used_bytes);
  json.number("keys", database.keys);
  json.number("hits", database.tally.hits);
  json.number("misses", database.tally.misses);
  json.number("evicted", database.tally.evicted);
  json.Key("partition_keys");
  json.StartArray();
  for (const partition::PartitionFigures& partition : database.partitions) json.Uint64(partition.keys);
  json.EndArray();
}

}  // namespace

std::string to_json(const Report& report) {
  return Json::object([&](Json& json) {
    json.text("version", SHMDIS_VERSION);
    json.number("time_ms", report.time_ms);
    json.number("uptime_ms", report.uptime_ms);
    json.number("workers", report.workers);
    json.number("clients", report.clients);
    json.number("store_bytes", report.store_bytes);
    json.objects("commands", report.commands, [&](const Report::CommandCalls& command) {
      json.text("name", command.name);
      json.number("calls", command.calls);
    });
    json.objects("databases", report.databases, [&](const auto& database) { write_database(json, database); });
    json.objects("limits", report.limits, [&](const auto& named) {
      json.text("name", named.first);
      write_policy(json, named.second);
    });
  });
}

std::string to_json(const compat::RatePolicy& policy) {
  return Json::object([&](Json& json) { write_policy(json, policy); });
}

std::string error_json(std::string_view message) {
  return Json::object([&](Json& json) { json.text("error", message); });
}

compat::RatePolicy parse_policy(std::string_view json) {
  if (json.find('\0') != std::string_view::npos) fail("ERR the body has a zero byte; send UTF-8 text");
  rapidjson::Document body;
  body.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseValidateEncodingFlag>(json.data(), json.size());
  if (body.HasParseError()) {
    fail("ERR bad JSON at byte {}: {}", body.GetErrorOffset(), GetParseError_En(body.GetParseError()));
  }
  if (!body.IsObject()) fail("ERR the body must be a JSON object");
  // A misspelt or repeated member would otherwise be passed over.
  constexpr std::array<std::string_view, 4> kMembers = {"algorithm", "limit", "period_ms", "burst"};
  for (const auto& member : body.GetObject()) {
    const std::string_view name(member.name.GetString(), member.name.GetStringLength());
    if (std::ranges::count(kMembers, name) == 0) fail("ERR unknown member '{}'", name);
    if (&body[member.name] != &member.value) fail("ERR {} is given twice", name);
  }
  const auto has = [&](const char* name) { return body.HasMember(name) && !body[name].IsNull(); };
  const auto number = [&](const char* name) {
    if (!has(name) || !body[name].IsInt64()) fail("ERR {} must be a whole number", name);
    return body[name].GetInt64();
  };
  if (!has("algorithm") || !body["algorithm"].IsString()) fail("ERR algorithm must be a string");
  const int64_t limit = number("limit");
  const int64_t period_ms = number("period_ms");
  return compat::make_rate_policy({body["algorithm"].GetString(), body["algorithm"].GetStringLength()}, limit,
                                  period_ms, has("burst") ? number("burst") : 0);
}

}  // namespace shmdis::server
