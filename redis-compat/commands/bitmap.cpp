#include "partition/values/bitmap.h"

#include "partition/values/string_value.h"
#include "redis-compat/arguments/string_range.h"
#include "redis-compat/call.h"
#include "redis-compat/config/settings.h"

namespace shmdis::compat {
namespace {

using partition::BitOperator;

// With a `width`, "#n" names the nth field of that width.
uint64_t to_bit_offset(const Call& call, std::string_view word, unsigned width = 0) {
  constexpr std::string_view kInvalid = "ERR bit offset is not an integer or out of range";
  const bool in_fields = width != 0 && word.starts_with('#');
  int64_t offset = to_integer(word.substr(in_fields ? 1 : 0), kInvalid);
  if (in_fields && __builtin_mul_overflow(offset, width, &offset)) fail(kInvalid);
  if (offset < 0 || static_cast<uint64_t>(offset) / 8 >= call.settings().proto_max_bulk_len) fail(kInvalid);
  return static_cast<uint64_t>(offset);
}

// The string must be long enough.
void overwrite_bits(Item& item, uint64_t first, unsigned width, uint64_t value) {
  partition::write_bits(item.overwrite(first / 8, (first % 8 + width + 7) / 8), first % 8, width, value);
}

void getbit(Call& call) {
  const uint64_t offset = to_bit_offset(call, call[2]);
  call.reply.integer(static_cast<int64_t>(partition::read_bits(call.read(1, Type::string).value(), offset, 1)));
}

void setbit(Call& call) {
  const uint64_t offset = to_bit_offset(call, call[2]);
  if (call[3] != "0" && call[3] != "1") fail("ERR bit is not an integer or out of range");
  const uint64_t bit = call[3] == "1" ? 1 : 0;
  Item item = call.write(1, Type::string);
  const uint64_t before = partition::read_bits(item.value(), offset, 1);
  const bool padded = partition::pad_string(item, offset / 8 + 1);
  if (bit != before) overwrite_bits(item, offset, 1, bit);
  if (bit != before || padded) call.notify(item, kEventString, "setbit");
  call.reply.integer(static_cast<int64_t>(before));
}

// Whether the BYTE or BIT that may be at this index, as the last word, is BIT.
bool is_in_bits(const Call& call, size_t index) {
  if (call.size() <= index || is_word(call[index], "byte")) return false;
  if (!is_word(call[index], "bit")) fail(kSyntaxError);
  return true;
}

StringRange::Bounds bits_within(std::string_view value, const StringRange& range, bool in_bits) {
  if (in_bits) return range.within(value.size() * 8);
  const StringRange::Bounds bytes = range.within(value.size());
  return {std::min(bytes.first, bytes.end) * 8, bytes.end * 8};
}

void bitcount(Call& call) {
  if (call.size() == 3 || call.size() > 5) fail(kSyntaxError);
  const StringRange range = call.size() > 2 ? StringRange{to_integer(call[2]), to_integer(call[3])} : StringRange{};
  const bool in_bits = is_in_bits(call, 4);
  const std::string_view value = call.read(1, Type::string).value();
  const StringRange::Bounds bits = bits_within(value, range, in_bits);
  if (bits.empty() || range.is_backwards_from_end()) return call.reply.integer(0);
  call.reply.integer(static_cast<int64_t>(partition::count_set_bits(value, bits.first, bits.end)));
}

void bitpos(Call& call) {
  const int64_t bit = to_integer(call[2]);
  if (bit != 0 && bit != 1) fail("ERR The bit argument must be 1 or 0.");
  if (call.size() > 6) fail(kSyntaxError);
  StringRange range;
  if (call.size() > 3) range.first = to_integer(call[3]);
  const bool in_bits = is_in_bits(call, 5);
  const bool has_last = call.size() > 4;
  if (has_last) range.last = to_integer(call[4]);

  const Item item = call.read(1, Type::string);
  if (!item) return call.reply.integer(bit == 0 ? 0 : -1);
  const StringRange::Bounds bits = bits_within(item.value(), range, in_bits);
  if (bits.empty()) return call.reply.integer(-1);
  auto found = partition::find_bit(item.value(), bit == 1, bits.first, bits.end);
  if (!found && bit == 0 && !has_last) found = bits.end;  // an open range runs on into zeros
  call.reply.integer(found ? static_cast<int64_t>(*found) : -1);
}

BitOperator to_bit_operator(std::string_view word, size_t source_count) {
  const auto comparing_with_first = [&](BitOperator bit_operator, std::string_view name) {
    if (source_count < 2) fail("ERR BITOP {} must be called with at least two source keys.", name);
    return bit_operator;
  };
  if (is_word(word, "and")) return BitOperator::all;
  if (is_word(word, "or")) return BitOperator::any;
  if (is_word(word, "xor")) return BitOperator::odd_number;
  if (is_word(word, "one")) return BitOperator::exactly_one;
  if (is_word(word, "diff")) return comparing_with_first(BitOperator::first_only, "DIFF");
  if (is_word(word, "diff1")) return comparing_with_first(BitOperator::others_only, "DIFF1");
  if (is_word(word, "andor")) return comparing_with_first(BitOperator::first_and_others, "ANDOR");
  if (!is_word(word, "not")) fail(kSyntaxError);
  if (source_count != 1) fail("ERR BITOP NOT must be called with a single source key.");
  return BitOperator::none;
}

void bitop(Call& call) {
  std::vector<std::string_view> sources(call.size() - 3);
  const BitOperator bit_operator = to_bit_operator(call[1], sources.size());
  size_t size = 0;
  for (size_t index = 0; index < sources.size(); ++index) {
    sources[index] = call.read(3 + index, Type::string).value();
    size = std::max(size, sources[index].size());
  }
  call.reply.integer(static_cast<int64_t>(size));
  Item target = call.write(2);
  if (size == 0) {
    call.remove(target);
    return;
  }
  call.notify_replacement(target, Type::string);
  // If the target is also a source, its old bytes are still readable: either where the result goes, or in a freed
  // block.
  partition::combine_bits(bit_operator, sources, {target.assign_uninitialised(Type::string, size, kNoDeadline), size});
  partition::mark_edited(target);
  call.notify(target, kEventString, "set");
}

// One GET, SET or INCRBY of BITFIELD.
struct FieldOperation {
  enum class Kind : uint8_t { get, set, add };
  enum class Overflow : uint8_t { wrap, saturate, fail };

  Kind kind;
  Overflow overflow;
  bool is_signed;
  unsigned width;
  uint64_t offset;
  int64_t operand;

  // The number that the low bits stand for.
  [[nodiscard]] int64_t wrapped(uint64_t bits) const {
    bits <<= 64 - width;
    return is_signed ? static_cast<int64_t>(bits) >> (64 - width) : static_cast<int64_t>(bits >> (64 - width));
  }

  // What a write leaves in the field, or nothing if it fails.
  [[nodiscard]] std::optional<int64_t> result(int64_t before) const {
    __int128 exact = kind == Kind::add ? __int128{before} + operand : operand;
    if (kind == Kind::set && !is_signed) exact = static_cast<uint64_t>(operand);
    const __int128 most = (__int128{1} << (is_signed ? width - 1 : width)) - 1;
    const __int128 nearest = std::clamp(exact, is_signed ? -most - 1 : 0, most);
    if (overflow == Overflow::fail && nearest != exact) return std::nullopt;
    return wrapped(static_cast<uint64_t>(overflow == Overflow::saturate ? nearest : exact));
  }
};

FieldOperation::Overflow to_overflow(std::string_view word) {
  if (is_word(word, "wrap")) return FieldOperation::Overflow::wrap;
  if (is_word(word, "sat")) return FieldOperation::Overflow::saturate;
  if (!is_word(word, "fail")) fail("ERR Invalid OVERFLOW type specified");
  return FieldOperation::Overflow::fail;
}

std::vector<FieldOperation> parse_field_operations(const Call& call) {
  std::vector<FieldOperation> operations;
  operations.reserve(call.size() / 3);
  FieldOperation operation{};
  for (Options options = call.options(2); options;) {
    if (options.take("overflow", 1)) {
      operation.overflow = to_overflow(options.next());
      continue;
    }
    if (options.take("get", 2)) {
      operation.kind = FieldOperation::Kind::get;
    } else if (options.take("set", 3)) {
      operation.kind = FieldOperation::Kind::set;
    } else if (options.take("incrby", 3)) {
      operation.kind = FieldOperation::Kind::add;
    } else {
      fail(kSyntaxError);
    }
    const std::string_view encoding = options.next();
    operation.is_signed = encoding.starts_with('i');
    const int64_t width =
        operation.is_signed || encoding.starts_with('u') ? parse_integer(encoding.substr(1)).value_or(0) : 0;
    if (width < 1 || width > (operation.is_signed ? 64 : 63)) {
      fail("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.");
    }
    operation.width = static_cast<unsigned>(width);
    operation.offset = to_bit_offset(call, options.next(), operation.width);
    if (operation.kind != FieldOperation::Kind::get) operation.operand = to_integer(options.next());
    operations.push_back(operation);
  }
  return operations;
}

void bitfield(Call& call) {
  const std::vector<FieldOperation> operations = parse_field_operations(call);
  size_t written_size = 0;
  for (const FieldOperation& operation : operations) {
    if (operation.kind == FieldOperation::Kind::get) continue;
    written_size = std::max<size_t>(written_size, (operation.offset + operation.width + 7) / 8);
  }
  if (written_size != 0 && (call.command.flags & kReadOnly) != 0) {
    fail("ERR BITFIELD_RO only supports the GET subcommand");
  }
  Item item = written_size != 0 ? call.write(1, Type::string) : call.read(1, Type::string);
  const bool padded = partition::pad_string(item, written_size);

  bool changed = false;
  call.reply.array(operations.size());
  for (const FieldOperation& operation : operations) {
    const int64_t before = operation.wrapped(partition::read_bits(item.value(), operation.offset, operation.width));
    if (operation.kind == FieldOperation::Kind::get) {
      call.reply.integer(before);
    } else if (const auto after = operation.result(before)) {
      if (*after != before) overwrite_bits(item, operation.offset, operation.width, static_cast<uint64_t>(*after));
      changed = changed || padded || *after != before;
      call.reply.integer(operation.kind == FieldOperation::Kind::set ? before : *after);
    } else {
      call.reply.null();
    }
  }
  if (changed) call.notify(item, kEventString, "setbit");
}

void find_bitfield_key(Words words, KeyVisitor visit) {
  for (Options options(words.subspan(2)); options; options.next()) {
    if (options.take("get", 2)) {
      options.next();
    } else if (!options.take("overflow", 1)) {
      return visit(1, kRW | kAccess | kUpdate);
    }
  }
  visit(1, kRO | kAccess);
}

// clang-format off
constexpr CommandRow kBitmapRows[] = {
    {"getbit", getbit, 3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key offset", "Reads one bit of a string."},
    {"setbit", setbit, 4, kWrite | kDenyOom | kBrief, {key_at(1, kRW | kAccess | kUpdate)},
     "key offset value", "Writes one bit of a string and gives back the old one."},
    {"bitcount", bitcount, -2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key [start end [BYTE | BIT]]", "Counts the bits that are set in a string."},
    {"bitpos", bitpos, -3, kReadOnly, {key_at(1, kRO | kAccess)},
     "key bit [start [end [BYTE | BIT]]]", "Finds the first set or clear bit in a string."},
    {"bitop", bitop, -4, kWrite | kDenyOom, {key_at(2, kOW | kUpdate), keys_from(3, kRO | kAccess)},
     "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
     "Combines strings bit by bit and stores the result."},
    {"bitfield", bitfield, -2, kWrite | kDenyOom | kBrief, {key_at(1, kRW | kAccess | kUpdate | kVariableFlags)},
     "key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] "
     "<SET encoding offset value | INCRBY encoding offset increment> ...]",
     "Reads and writes integers of any width at any bit of a string.", find_bitfield_key},
    {"bitfield_ro", bitfield, -2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key [GET encoding offset [GET encoding offset ...]]", "Reads integers of any width at any bit of a string."},
};
// clang-format on

}  // namespace

Family bitmap_commands() { return {Group::bitmap, kBitmapRows}; }

}  // namespace shmdis::compat
