#include "partition/value_type.h"

#include "partition/values/elements.h"
#include "partition/values/list_value.h"
#include "partition/values/lock_value.h"
#include "partition/values/rate_value.h"
#include "partition/values/sorted_set_value.h"
#include "partition/values/stream_value.h"
#include "partition/values/string_value.h"
#include "shm/audit.h"

namespace shmdis::partition {

const ValueType& value_type(Type type) {
  static constexpr ValueType kString{.name = "string", .encoding = string_encoding};
  switch (type) {
    case Type::string:
      return kString;
    case Type::list:
      return kListType;
    case Type::hash:
      return Elements::kHashType;
    case Type::set:
      return Elements::kSetType;
    case Type::zset:
      return kSortedSetType;
    case Type::stream:
      return kStreamType;
    case Type::lock:
      return LockValue::kType;
    case Type::rate:
      return RateState::kType;
    default:
      throw shm::Damage("a value has an unknown type");
  }
}

}  // namespace shmdis::partition
