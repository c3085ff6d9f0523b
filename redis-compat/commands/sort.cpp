#include <functional>

#include "partition/values/hash_value.h"
#include "partition/values/list_value.h"
#include "partition/values/set_algebra.h"
#include "partition/values/set_value.h"
#include "partition/values/sorted_set_value.h"
#include "redis-compat/acl/access_control.h"
#include "redis-compat/arguments/index_range.h"
#include "redis-compat/call.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/working_space.h"
#include "resp/reals.h"

namespace shmdis::compat {
namespace {

// A pattern can reach any key.
void require_every_key(const Call& call, std::string_view option) {
  if (!may_read_every_key(call)) fail("ERR {} option of SORT denied due to insufficient ACL permissions.", option);
}

using partition::End;
using partition::ListValue;

// The word after BY or GET: "#" for the element itself, "before*after" for a string, or "before*after->field".
class Lookup {
 public:
  explicit Lookup(std::string_view word) {
    const std::string_view pattern = excerpt(word);  // Redis looks for the marks only up to a zero byte
    const size_t star = pattern.find('*');
    is_element_ = pattern == "#";
    names_keys_ = star != std::string_view::npos;
    if (!names_keys_) return;
    size_t arrow = pattern.find("->", star);
    if (arrow != std::string_view::npos && arrow + 2 < pattern.size()) {
      field_ = word.substr(arrow + 2);
    } else {
      arrow = word.size();
    }
    before_ = word.substr(0, star);
    after_ = word.substr(star + 1, arrow - star - 1);
  }

  [[nodiscard]] bool names_keys() const { return names_keys_; }

  // In cluster mode, the keys that it names must have a hash tag that leads to the sorted key's slot.
  void require_same_slot(const Call& call, std::string_view option) const {
    if (!names_keys_ || !call.settings().cluster_enabled) return;
    const size_t open = before_.find('{');
    const size_t close = before_.find('}', open);
    const bool has_tag = close != std::string_view::npos && close > open + 1;
    if (has_tag && partition::slot_of(before_) == call.key(1).slot()) return;
    fail("ERR {} option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.",
         option);
  }

  // Calls `use` with the text, if there is any. Returns whether there was.
  bool find(const Call& call, std::string_view element, FunctionRef<void(std::string_view)> use) {
    if (is_element_) use(element);
    if (!names_keys_) return is_element_;
    name_.assign(before_).append(element).append(after_);
    Item item = call.keyspace.read(call.database, call.keyspace.key(name_));
    if (!item || item.type() != (field_.empty() ? Type::string : Type::hash)) return false;
    if (field_.empty()) {
      use(item.value());
      return true;
    }
    const partition::HashValue hash(item);
    const auto field = hash.find(field_);
    if (field) use(field->value);
    return field.has_value();
  }

 private:
  bool is_element_;
  bool names_keys_;
  std::string_view before_;
  std::string_view after_;
  std::string_view field_;
  std::string name_;
};

struct SortOptions {
  bool descending = false;
  bool alphabetic = false;
  bool unsorted = false;
  int64_t offset = 0;
  int64_t count = -1;
  std::optional<Lookup> by;
  std::vector<Lookup> gets;
  size_t destination = 0;  // an index of the words

  explicit SortOptions(const Call& call) {
    for (Options options = call.options(2); options;) {
      if (options.take("asc")) {
        descending = false;
      } else if (options.take("desc")) {
        descending = true;
      } else if (options.take("alpha")) {
        alphabetic = true;
      } else if (options.take("limit", 2)) {
        offset = to_integer(options.next());
        count = to_integer(options.next());
      } else if ((call.command.flags & kWrite) != 0 && options.take("store", 1)) {
        destination = call.size() - options.left();
        options.next();
      } else if (options.take("by", 1)) {
        unsorted |= !by.emplace(options.next()).names_keys();
        by->require_same_slot(call, "BY");
        if (by->names_keys()) require_every_key(call, "BY");
      } else if (options.take("get", 1)) {
        gets.emplace_back(options.next()).require_same_slot(call, "GET");
        require_every_key(call, "GET");
      } else {
        fail(kSyntaxError);
      }
    }
  }

  [[nodiscard]] bool reads_other_keys() const {
    return (by && !unsorted) || std::any_of(gets.begin(), gets.end(), std::mem_fn(&Lookup::names_keys));
  }
  [[nodiscard]] IndexRange range_in(size_t size) const {
    const size_t first = std::min(static_cast<size_t>(std::max<int64_t>(offset, 0)), size);
    return {first, std::min(count < 0 ? size : static_cast<size_t>(count), size - first)};
  }
};

// Both give numbers that are in the order of their arguments.
uint64_t rank_of_number(std::string_view text) {
  const std::optional<double> number = resp::parse_double(text);
  if (!number) fail("ERR One or more scores can't be converted into double");
  return partition::key_of(*number);
}
uint64_t rank_of_prefix(std::string_view text) {
  uint64_t prefix = 0;
  std::memcpy(&prefix, text.data(), std::min(text.size(), sizeof prefix));
  return __builtin_bswap64(prefix);
}

// Works on copies of the elements, since a lookup may find that their key has expired, and STORE may replace it.
class Sorter {
 public:
  Sorter(Call& call, SortOptions& options) : call_(call), options_(options), space_(call.engine) {}

  void load(Item& source) {
    const auto add = [this](std::string_view element) { elements_.push_back(keep(element)); };
    const bool backwards = options_.unsorted && options_.descending;
    const auto part_of = [this](size_t size) {
      const IndexRange range = range_to_load(size);
      reserve(elements_, range.count);
      return range;
    };
    if (source.type() == Type::list) {
      const ListValue list(source);
      const IndexRange range = part_of(list.size());
      list.for_each(backwards ? End::back : End::front, range.first, range.count, add);
    } else if (source.type() == Type::set) {
      const partition::SetValue set(source);
      reserve(elements_, set.size());
      set.for_each(add);
      const IndexRange range = range_to_load(set.size());
      elements_.resize(range.first + range.count);
      elements_.erase(elements_.begin(), elements_.begin() + static_cast<ptrdiff_t>(range.first));
    } else {
      const partition::SortedSetValue set(source);
      const auto [skipped, count] = part_of(set.size());
      set.for_each({backwards ? set.size() - skipped - count : skipped, count}, backwards,
                   [&](std::string_view member, double /*score*/) { add(member); });
    }
    // Meeting the partitions out of order, it could have to start again for each of them.
    if (options_.reads_other_keys() && elements_.size() > call_.database.partition_count) {
      call_.keyspace.lock(call_.database);
    }
    if (!options_.unsorted) sort();
  }

  [[nodiscard]] size_t result_count() const { return elements_.size() * std::max<size_t>(options_.gets.size(), 1); }

  void reply() {
    call_.reply.array(result_count());
    for_each_result([this](std::string_view text) { call_.reply.bulk(text); }, [this] { call_.reply.null(); });
  }

  void store() {
    std::vector<std::string_view> results;
    reserve(results, result_count());
    for_each_result([&](std::string_view text) { results.push_back(options_.gets.empty() ? text : keep(text)); },
                    [&] { results.emplace_back(""); });
    Item destination = call_.write(options_.destination);
    call_.reply.integer(static_cast<int64_t>(results.size()));
    if (results.empty()) {
      call_.remove(destination);
      return;
    }
    call_.notify_replacement(destination, Type::list);
    ListValue(destination).assign(results);
    call_.notify(destination, kEventList, "sortstore");
  }

 private:
  struct Row {
    uint64_t rank;  // settles most comparisons
    size_t index;
  };

  // What is to be loaded of a source of this size.
  [[nodiscard]] IndexRange range_to_load(size_t size) const {
    return options_.unsorted ? options_.range_in(size) : IndexRange{0, size};
  }

  void reserve(std::vector<std::string_view>& texts, size_t count) {
    space_.take(count * WorkingSpace::kBytesPerElement);
    texts.reserve(count);
  }

  std::string_view keep(std::string_view text) {
    space_.take(text.size());
    return copies_.keep(text);
  }

  // A missing weight counts as zero, or under ALPHA comes before any text. Equal numbers are in their elements' order.
  void sort() {
    const bool weighs_text = options_.by && options_.alphabetic;
    std::vector<std::string_view> weights(weighs_text ? elements_.size() : 0);
    std::vector<Row> rows(elements_.size());
    const uint64_t missing_rank = options_.alphabetic ? 0 : partition::key_of(0);
    for (size_t index = 0; index < rows.size(); ++index) {
      rows[index] = {missing_rank, index};
      const auto weigh = [&](std::string_view weight) {
        rows[index].rank = options_.alphabetic ? rank_of_prefix(weight) : rank_of_number(weight);
        if (weighs_text) weights[index] = keep(weight);
      };
      options_.by ? static_cast<void>(options_.by->find(call_, elements_[index], weigh)) : weigh(elements_[index]);
    }

    const std::string_view* texts = weighs_text ? weights.data() : elements_.data();
    const auto before = [texts, descending = options_.descending](const Row& left, const Row& right) {
      if (left.rank != right.rank) return (left.rank < right.rank) != descending;
      const auto text_of = [&](const Row& row) {
        return std::pair(texts[row.index].data() != nullptr, texts[row.index]);
      };
      const auto order = text_of(left) <=> text_of(right);
      return std::is_eq(order) ? left.index < right.index : std::is_lt(order) != descending;
    };
    const IndexRange range = options_.range_in(rows.size());
    const auto first = rows.begin() + static_cast<ptrdiff_t>(range.first);
    const auto end = first + static_cast<ptrdiff_t>(range.count);
    std::nth_element(rows.begin(), end, rows.end(), before);
    if (range.first != 0) std::nth_element(rows.begin(), first, end, before);
    std::sort(first, end, before);

    std::vector<std::string_view> sorted(range.count);
    std::transform(first, end, sorted.begin(), [this](const Row& row) { return elements_[row.index]; });
    elements_ = std::move(sorted);
  }

  void for_each_result(const auto& found, const auto& missing) {
    for (const std::string_view element : elements_) {
      if (options_.gets.empty()) found(element);
      for (Lookup& lookup : options_.gets) {
        if (!lookup.find(call_, element, found)) missing();
      }
    }
  }

  Call& call_;
  SortOptions& options_;
  WorkingSpace space_;
  partition::MemberCopies copies_;
  std::vector<std::string_view> elements_;
};

void sort(Call& call) {
  SortOptions options(call);
  Sorter sorter(call, options);
  if (Item source = call.read(1)) {
    if (source.type() != Type::list && source.type() != Type::set && source.type() != Type::zset) {
      fail(kWrongType);
    }
    // What is stored, or seen by a script, must not depend on a set's arbitrary order.
    const bool lasts = options.destination != 0 || call.caller == Call::Caller::script;
    if (options.unsorted && source.type() == Type::set && lasts) {
      options.unsorted = false;
      options.alphabetic = true;
      options.by.reset();
    }
    sorter.load(source);
  }
  options.destination != 0 ? sorter.store() : sorter.reply();
}

constexpr uint16_t kRead = kRO | kAccess;

void find_sort_keys(Words words, KeyVisitor visit) {
  visit(1, kRead);
  size_t destination = 0;
  for (size_t index = 2; index + 1 < words.size(); ++index) {
    if (is_word(words[index], "limit")) {
      index += 2;
    } else if (is_word(words[index], "by") || is_word(words[index], "get")) {
      ++index;
    } else if (is_word(words[index], "store")) {
      destination = ++index;
    }
  }
  if (destination != 0) visit(destination, kStored);
}

// clang-format off
constexpr CommandRow kSortRows[] = {
    {"sort", sort, -2, kWrite | kDenyOom | kDangerous, {key_at(1, kRead), keys_unknown(kRead), keys_unknown(kStored)},
     "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA] [STORE destination]",
     "Sorts the elements of a list, a set or a sorted set, and can store the result.", find_sort_keys},
    {"sort_ro", sort, -2, kReadOnly | kDangerous, {key_at(1, kRead), keys_unknown(kRead)},
     "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]",
     "Does SORT without STORE."},
};
// clang-format on

}  // namespace

Family sort_commands() { return {Group::generic, kSortRows}; }

}  // namespace shmdis::compat
