// Range tables as JSON.
#include <fmt/format.h>
#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/writer.h>

#include <algorithm>

#include "partition/routing.h"

namespace shmdis::partition {
namespace {

using rapidjson::Value;

std::string_view text_of(const Value& value) { return {value.GetString(), value.GetStringLength()}; }

[[noreturn]] void refuse(std::string_view place, std::string_view cause) {
  throw Refused(fmt::format("{}: {}", place, cause));
}

std::string place_at(std::string_view json, size_t offset) {
  const std::string_view before = json.substr(0, offset);
  return fmt::format("line {}, column {}", std::count(before.begin(), before.end(), '\n') + 1,
                     before.size() - before.rfind('\n'));
}

// A misspelt member would otherwise be passed over, and its keys routed wrongly.
void require_object(const Value& value, std::string_view place, std::initializer_list<std::string_view> names) {
  if (!value.IsObject()) refuse(place, "expected an object");
  for (const auto& member : value.GetObject()) {
    const std::string_view name = text_of(member.name);
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      refuse(place, fmt::format("unknown member {:?}; expected one of {}", name.substr(0, 40), fmt::join(names, ", ")));
    }
    if (&value[member.name] != &member.value) refuse(place, fmt::format("{:?} is given twice", name));
  }
}

const Value* member_of(const Value& object, const char* name) {
  const auto found = object.FindMember(name);
  return found == object.MemberEnd() ? nullptr : &found->value;
}

uint32_t number_in(const Value* value, uint32_t least, uint32_t most, std::string_view place, std::string_view name) {
  if (value == nullptr || !value->IsUint() || value->GetUint() < least || value->GetUint() > most) {
    refuse(place, fmt::format("{} must be a whole number from {} to {}", name, least, most));
  }
  return value->GetUint();
}

}  // namespace

class Routing::Reader {
 public:
  static Routing read(std::string_view json, uint32_t least_partitions) {
    if (const size_t zero = json.find('\0'); zero != std::string_view::npos) {
      refuse(place_at(json, zero), "a zero byte; save the table as UTF-8 text");
    }
    rapidjson::Document table;
    table.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseValidateEncodingFlag>(json.data(), json.size());
    if (table.HasParseError()) refuse(place_at(json, table.GetErrorOffset()), GetParseError_En(table.GetParseError()));
    require_object(table, kTop, {"partitions", "rules", "hashed"});

    Routing routing;
    const Value* rules = member_of(table, "rules");
    if (rules == nullptr || !rules->IsArray()) refuse(kTop, "\"rules\" must be an array");
    for (const Value& rule : rules->GetArray()) {
      routing.rules_.push_back(read_rule(rule, fmt::format("rule {}", routing.rules_.size() + 1)));
      least_partitions = std::max(least_partitions, routing.rules_.back().partition + 1);
    }
    if (const Value* hashed = member_of(table, "hashed")) {
      if (!hashed->IsArray() || hashed->Empty()) refuse(kTop, "\"hashed\" must be an array of partitions");
      for (const Value& partition : hashed->GetArray()) {
        routing.hashed_.push_back(number_in(&partition, 0, kMostPartitions - 1, kTop, "each of \"hashed\""));
        least_partitions = std::max(least_partitions, routing.hashed_.back() + 1);
      }
    }
    routing.index_rules();
    const Value* stated = member_of(table, "partitions");
    return routing.resized(stated == nullptr ? least_partitions
                                             : number_in(stated, 1, kMostPartitions, kTop, "\"partitions\""));
  }

 private:
  static constexpr std::string_view kTop = "the table";

  static Rule read_rule(const Value& value, const std::string& place) {
    require_object(value, place, {"prefix", "from", "to", "partition"});
    Rule rule;
    rule.partition = number_in(member_of(value, "partition"), 0, kMostPartitions - 1, place, "\"partition\"");
    if (const Value* prefix = member_of(value, "prefix")) {
      if (!prefix->IsString()) refuse(place, "\"prefix\" must be a string");
      rule.prefix = text_of(*prefix);
    }
    const auto read_end = [&](const char* name, std::optional<uint64_t>& number, std::string& text) {
      const Value* end = member_of(value, name);
      if (end == nullptr) return;
      if (end->IsUint64()) {
        number = end->GetUint64();
      } else if (end->IsString() && end->GetStringLength() > 0) {
        text = text_of(*end);
      } else {
        refuse(place, fmt::format("\"{}\" must be a whole number from 0 up, or a string that is not empty", name));
      }
    };
    read_end("from", rule.first_number, rule.first_text);
    read_end("to", rule.last_number, rule.last_text);
    if (rule.numeric() && !(rule.first_text + rule.last_text).empty()) {
      refuse(place, R"("from" and "to" must be both numbers or both strings)");
    }
    if (rule.first_number.value_or(0) > rule.last_number.value_or(UINT64_MAX) ||
        rule.first_text.substr(0, rule.last_text.size()) > rule.last_text) {
      refuse(place, R"("from" comes after "to")");
    }
    return rule;
  }
};

Routing Routing::from_json(std::string_view json, uint32_t least_partitions) {
  if (json.size() > kMostJsonBytes) throw Refused(fmt::format("the table is larger than {} bytes", kMostJsonBytes));
  return Reader::read(json, least_partitions);
}

Layout Layout::parse(std::string_view serialized) {
  size_t end = serialized.find('\n');
  Layout layout{Routing::Reader::read(serialized.substr(0, end), 1)};
  while (end != std::string_view::npos) {
    serialized.remove_prefix(end + 1);
    end = serialized.find('\n');
    layout.earlier.push_back(Routing::Reader::read(serialized.substr(0, end), 1));
  }
  return layout;
}

std::string Routing::json() const {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer writer(buffer);
  const auto write_text = [&](const char* name, const std::string& text) {
    if (text.empty()) return;
    writer.Key(name);
    writer.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  };
  const auto write_number = [&](const char* name, std::optional<uint64_t> number) {
    if (!number) return;
    writer.Key(name);
    writer.Uint64(*number);
  };
  writer.StartObject();
  write_number("partitions", partition_count_);
  if (!hashed_.empty()) {
    writer.Key("hashed");
    writer.StartArray();
    for (const uint32_t partition : hashed_) writer.Uint(partition);
    writer.EndArray();
  }
  writer.Key("rules");
  writer.StartArray();
  for (const Rule& rule : rules_) {
    writer.StartObject();
    write_text("prefix", rule.prefix);
    write_number("from", rule.first_number);
    write_text("from", rule.first_text);
    write_number("to", rule.last_number);
    write_text("to", rule.last_text);
    write_number("partition", rule.partition);
    writer.EndObject();
  }
  writer.EndArray();
  writer.EndObject();
  return buffer.GetString();
}

}  // namespace shmdis::partition
