#include "redis-compat/monitoring/info.h"

#include <algorithm>
#include <utility>

#include "redis-compat/letter_case.h"
#include "redis-compat/monitoring/info_sections.h"

namespace shmdis::compat {
namespace {

struct Section {
  std::string_view name;
  void (*write)(Info&);
};

// clang-format off
constexpr Section kSections[] = {
    {"Server", write_server_info},
    {"Clients", write_clients_info},
    {"Memory", write_memory_info},
    {"Persistence", write_persistence_info},
    {"Threads", write_threads_info},
    {"Stats", write_stats_info},
    {"Replication", write_replication_info},
    {"CPU", write_cpu_info},
    {"Modules", [](Info&) {}},
    {"Commandstats", write_command_info},
    {"Errorstats", write_error_info},
    {"Latencystats", write_latency_info},
    {"Cluster", write_cluster_info},
    {"Keyspace", write_keyspace_info},
};
// clang-format on

bool is_wanted(std::string_view section, Words names) {
  const bool by_default = section != "Commandstats" && section != "Latencystats" && section != "Threads";
  if (names.empty()) return by_default;
  const std::string lowered = lower_case(section);
  return std::ranges::any_of(names, [&](std::string_view name) {
    return is_word(name, lowered) || is_word(name, "all") || is_word(name, "everything") ||
           (by_default && is_word(name, "default"));
  });
}

std::string human_size(uint64_t size_bytes) {
  if (size_bytes < 1024) return fmt::format("{}B", size_bytes);
  const int power = (static_cast<int>(std::bit_width(size_bytes)) - 1) / 10;
  const double scaled = static_cast<double>(size_bytes) / static_cast<double>(uint64_t{1} << 10 * power);
  return fmt::format("{:.2f}{}", scaled, "BKMGTPE"[power]);
}

}  // namespace

void Info::size_field(std::string_view name, uint64_t size_bytes) {
  field(name, size_bytes);
  field(fmt::format("{}_human", name), human_size(size_bytes));
}

void Info::add_line(std::string_view name, std::string value) {
  std::ranges::replace_if(
      value, [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
  text_ += fmt::format("{}:{}\r\n", name, value);
}

std::string Info::text(Words section_names) {
  for (const Section& section : kSections) {
    if (!is_wanted(section.name, section_names)) continue;
    text_ += fmt::format("{}# {}\r\n", text_.empty() ? "" : "\r\n", section.name);
    section.write(*this);
  }
  return std::exchange(text_, {});
}

}  // namespace shmdis::compat
