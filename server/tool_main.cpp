// `shmdis`: looks after stores from outside a server.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <set>
#include <vector>

#include "redis-compat/check.h"
#include "server/capacity.h"
#include "server/cluster_tool.h"
#include "server/upgrade.h"
#include "shm/audit.h"

namespace shmdis::server {
namespace {

using shm::Segment;

constexpr int kUsageStatus = 2;
constexpr std::string_view kUsage = R"(Usage:
  shmdis list [DIR ...]   the stores in and under these directories (default: /dev/shm)
  shmdis check DIR        audit every structure and block of a store; its server waits meanwhile
  shmdis destroy DIR      remove a store that is not in use, and free its memory
  shmdis upgrade DIR [PROGRAM]
                          move a store's running server to PROGRAM (default: the shmdis-server beside this shmdis)
  shmdis cluster status | rebalance | drain NODE | forget NODE [--yes]
                          look after a cluster, through any member: [--host HOST] [--port PORT] [--user USER], with the
                          password in REDISCLI_AUTH
  shmdis --version | --help
)";

void find_stores(const std::filesystem::path& directory, int depth, std::set<std::string>& found) {
  if (Segment::exists(directory)) found.insert(directory);
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(directory, unreadable)) {
    if (depth > 0 && entry.is_directory(unreadable) && !entry.is_symlink(unreadable))
      find_stores(entry, depth - 1, found);
  }
}

void list(std::vector<std::string> places) {
  if (places.empty()) places.emplace_back("/dev/shm");
  std::set<std::string> stores;
  for (const std::string& place : places) find_stores(place, 2, stores);
  if (stores.empty()) fmt::print("No stores.\n");
  for (const std::string& store : stores) {
    std::string_view state = "no access";
    try {
      state = Segment::in_use(store) ? "in use" : "idle";
    } catch (const shm::StoreError&) {
      if (!Segment::exists(store)) continue;
    }
    fmt::print("{:>10}  {:9}  {}\n", describe_size(Segment::held_bytes(store)), state, store);
  }
}

void check(const std::string& directory) {
  // A damaged reference may lead anywhere before the audit gets to test it.
  for (const int signal : {SIGSEGV, SIGBUS}) {
    std::signal(signal, [](int) {
      constexpr std::string_view kMessage = "shmdis: the store is damaged: a reference leads outside it\n";
      std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
      _exit(EXIT_FAILURE);
    });
  }
  const Segment segment(directory, Segment::Mode::open);
  try {
    const compat::CheckReport report = compat::check_store(segment);
    fmt::print("The store at {} is clean: {} keys, {} blocks, {}.\n", directory, report.keys, report.blocks,
               describe_size(segment.held_bytes()));
  } catch (const shm::Damage& damage) {
    throw shm::StoreError(fmt::format("the store at {} is damaged: {}", directory, damage.what()));
  } catch (const shm::Busy& busy) {
    throw shm::StoreError(fmt::format("cannot check the store at {}: process {} keeps one of its locks", directory,
                                      segment.control().slots[busy.owner_slot].pid));
  } catch (const shm::OutOfMemory&) {
    throw shm::StoreError(fmt::format("cannot check the store at {}: its file system is full", directory));
  }
}

void destroy(const std::string& directory) {
  const uint64_t held_bytes = Segment::held_bytes(directory);
  Segment::destroy(directory);
  fmt::print("Removed the store at {}, freeing {}.\n", directory, describe_size(held_bytes));
}

void upgrade(const std::vector<std::string>& operands) {
  namespace fs = std::filesystem;
  const fs::path program = operands.size() > 1 ? fs::absolute(operands[1])
                                               : fs::read_symlink("/proc/self/exe").replace_filename("shmdis-server");
  fmt::print("{}.\n", request_upgrade(operands[0], program));
}

int run(std::string_view action, const std::vector<std::string>& operands) {
  if (action == "cluster" && run_cluster_tool(operands)) return EXIT_SUCCESS;
  if (action == "list") {
    list(operands);
  } else if (action == "check" && operands.size() == 1) {
    check(operands[0]);
  } else if (action == "destroy" && operands.size() == 1) {
    destroy(operands[0]);
  } else if (action == "upgrade" && (operands.size() == 1 || operands.size() == 2)) {
    upgrade(operands);
  } else if (action == "--version") {
    fmt::print("shmdis {}\n", SHMDIS_VERSION);
  } else {
    const bool asked = action == "--help" || action == "-h";
    fmt::print(asked ? stdout : stderr, "{}", kUsage);
    return asked ? EXIT_SUCCESS : kUsageStatus;
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace shmdis::server

int main(int argc, char** argv) {
  try {
    return shmdis::server::run(argc > 1 ? argv[1] : "", {argv + std::min(argc, 2), argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "shmdis: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
