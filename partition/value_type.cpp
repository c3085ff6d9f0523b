#include "partition/value_type.h"

#include "shm/audit.h"

namespace shmdis::partition {

const ValueType& value_type(Type type) {
  static constexpr ValueType kString{.name = "string"};
  switch (type) {
    case Type::string:
      return kString;
      // Lists.

      // Hashes and sets.

      // Sorted sets.

    default:
      throw shm::Damage("a value has an unknown type");
  }
}

}  // namespace shmdis::partition
