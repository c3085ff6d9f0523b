#include "server/config_file.h"

#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "redis-compat/acl/user_file.h"
#include "redis-compat/config/directives.h"
#include "redis-compat/config/text_file.h"
#include "resp/words.h"
#include "server/cluster_service.h"

namespace shmdis::server {
namespace {

namespace fs = std::filesystem;
using compat::Directive;
using compat::Refusal;

[[noreturn]] void fail_at(std::string_view place, std::string_view cause) {
  throw std::runtime_error(fmt::format("{}: {}", place, cause));
}

// The matching paths in order. A path without wildcards stands for itself, whether or not it exists.
std::vector<std::string> expand(const std::string& pattern) {
  glob_t matches{};
  ::glob(pattern.c_str(), GLOB_NOMAGIC, nullptr, &matches);
  std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  ::globfree(&matches);
  return paths;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char byte : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (byte == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string describe_unknown(const std::string& name) {
  std::string_view nearest = "include";
  for (const Directive& directive : compat::all_directives()) {
    if (directive.visibility == compat::Visibility::derived) continue;
    if (edit_distance(name, directive.name) < edit_distance(name, nearest)) nearest = directive.name;
  }
  const bool is_close = edit_distance(name, nearest) <= std::max<size_t>(2, name.size() / 4);
  return is_close ? fmt::format("unknown directive; did you mean '{}'?", nearest) : "unknown directive";
}

std::string default_shm_dir(const compat::Settings& settings) {
  if (settings.port != 0) return fmt::format("/dev/shm/shmdis-{}", settings.port);
  const std::string socket = fs::path(resolve_path(settings, settings.unixsocket)).lexically_normal();
  return fmt::format("/dev/shm/shmdis-unix-{:016x}", XXH3_64bits(socket.data(), socket.size()));
}

// Applies directives in order. Errors name a directive and its place but never its value, which may be a password.
class Loader {
 public:
  Loader() { settings_.dir = fs::current_path(); }

  void load_main_file(const std::string& path) {
    load_file(path, "cannot read the configuration file " + path);
    settings_.config_file = identify(path);
  }

  void load_text(std::string_view text, const std::string& source) {
    compat::for_each_line(text, source, [&](size_t number, std::string_view line) {
      const std::string place = fmt::format("{}, line {}", source, number);
      const std::vector<std::string> words = split(line, place);
      apply(words, fmt::format("{}: {}", place, resp::quote_word(words[0])));
    });
  }

  // Takes one `--directive value ...` from the front of `arguments`.
  void load_option(std::span<const std::string>& arguments) {
    const std::string& option = arguments[0];
    const std::string place = "option " + option.substr(0, option.find(' '));
    // The name and the value may share an argument, as in "--port 6380".
    std::vector<std::string> words = split(option.substr(2), place);
    if (words.empty()) fail_at(place, "the directive's name is missing");
    const bool is_save = compat::lower_case(words[0]) == "save";
    for (arguments = arguments.subspan(1); !arguments.empty(); arguments = arguments.subspan(1)) {
      // A first value may itself begin with two dashes, except after --save, which may stand alone.
      if (arguments[0].starts_with("--") && (words.size() > 1 || is_save)) break;
      words.push_back(arguments[0]);
    }
    if (is_save && words.size() == 1) words.emplace_back();
    apply(words, place);
  }

  compat::Settings finish() {
    for (const auto& [directive, place] : places_) {
      if (const Refusal refusal = directive->check_supported(settings_)) fail_at(place, *refusal);
    }
    complete_cluster_settings(settings_);
    settings_.shm_dir_defaulted = settings_.shm_dir.empty();
    settings_.shm_dir =
        settings_.shm_dir_defaulted ? default_shm_dir(settings_) : resolve_path(settings_, settings_.shm_dir);
    settings_.initial_users = read_users().serialize();
    return settings_;
  }

 private:
  static std::vector<std::string> split(std::string_view line, const std::string& place) {
    std::optional<std::vector<std::string>> words = resp::split_words(line);
    if (!words) fail_at(place, "unbalanced quotes");
    return std::move(*words);
  }

  // A user may be defined only once in a file, but a later file overrides it, as CONFIG REWRITE needs.
  void add_user_line(std::span<const std::string> words, const std::string& place) {
    const auto file_of = [](const std::string& where) { return where.substr(0, where.rfind(':')); };
    std::erase_if(user_lines_, [&](const auto& line) {
      const auto& [earlier, earlier_place] = line;
      return !words.empty() && !earlier.empty() && earlier[0] == words[0] && file_of(earlier_place) != file_of(place);
    });
    user_lines_.push_back({{words.begin(), words.end()}, place});
  }

  // This comes last, since `requirepass` and `acl-pubsub-default` count wherever they stand.
  compat::Users read_users() const {
    compat::UserReader reader(settings_);
    for (const auto& [words, place] : user_lines_) {
      if (!settings_.aclfile.empty()) fail_at(place, "users are defined either here or in an `aclfile`, not in both");
      if (const Refusal refusal = reader.add(words)) fail_at(place, *refusal);
    }
    return settings_.aclfile.empty() ? reader.users() : compat::read_acl_file(settings_);
  }

  // A pipe, such as a shell's <(command), has no canonical path.
  static std::string identify(const std::string& path) {
    std::error_code error;
    const fs::path canonical = fs::canonical(path, error);
    return error ? path : canonical.string();
  }

  void load_file(const std::string& path, const std::string& failure) {
    const std::string text = compat::read_text_file(path, failure);
    std::string identity = identify(path);
    if (std::ranges::count(open_files_, identity) != 0) fail_at(failure, "it includes itself");
    open_files_.push_back(std::move(identity));
    load_text(text, path);
    open_files_.pop_back();
  }

  void include(std::span<const std::string> arguments, const std::string& place) {
    if (arguments.size() != 1) fail_at(place, "wrong number of arguments");
    for (const std::string& path : expand(resolve_path(settings_, arguments[0]))) {
      load_file(path, fmt::format("{}: cannot read {}", place, path));
    }
  }

  // Each `dir` starts from the one before it, as if the process had changed directory.
  void enter_dir(const fs::path& previous, const std::string& place) {
    std::error_code error;
    const fs::path path = previous / settings_.dir;
    settings_.dir = fs::canonical(path / ".", error);
    if (error) fail_at(place, fmt::format("cannot use {}: {}", path.string(), error.message()));
  }

  void apply(std::span<const std::string> words, const std::string& place) {
    const std::string name = compat::lower_case(words[0]);
    if (name == "include") return include(words.subspan(1), place);
    if (name == "user") return add_user_line(words.subspan(1), place);
    const Directive* directive = compat::find_directive(name);
    if (directive == nullptr) fail_at(place, describe_unknown(name));
    const std::string previous_dir = settings_.dir;
    const std::vector<compat::SaveRule> previous_rules = settings_.save_rules;
    if (const Refusal refusal = directive->assign_arguments(settings_, words.subspan(1))) fail_at(place, *refusal);
    if (name == "dir") enter_dir(previous_dir, place);
    const bool repeated = std::erase_if(places_, [&](const auto& entry) { return entry.first == directive; }) != 0;
    // The first `save` replaces the defaults, and each later one adds to it unless it is empty.
    if (std::vector<compat::SaveRule>& rules = settings_.save_rules; name == "save" && repeated && !rules.empty()) {
      rules.insert(rules.begin(), previous_rules.begin(), previous_rules.end());
    }
    places_.emplace_back(directive, place);
  }

  struct UserLine {
    std::vector<std::string> words;
    std::string place;
  };

  compat::Settings settings_;
  std::vector<UserLine> user_lines_;
  std::vector<std::string> open_files_;
  std::vector<std::pair<const Directive*, std::string>> places_;  // Where each directive was last given.
};

}  // namespace

compat::Settings load_settings(std::span<const std::string> arguments) {
  Loader loader;
  if (!arguments.empty() && !arguments.front().starts_with('-')) {
    loader.load_main_file(arguments.front());
    arguments = arguments.subspan(1);
  }
  if (!arguments.empty() && (arguments.front() == "-" || arguments.back() == "-")) {
    loader.load_text(compat::read_text(STDIN_FILENO, "cannot read standard input"), "standard input");
    arguments = arguments.subspan(arguments.front() == "-" ? 1 : 0, arguments.size() - 1);
  }
  if (!arguments.empty() && !arguments.front().starts_with("--")) {
    fail_at("argument " + resp::quote_word(arguments.front()), "expected an option such as --port 6379");
  }
  while (!arguments.empty()) loader.load_option(arguments);
  return loader.finish();
}

std::string resolve_path(const compat::Settings& settings, const std::string& path) {
  return fs::path(settings.dir) / path;
}

}  // namespace shmdis::server
