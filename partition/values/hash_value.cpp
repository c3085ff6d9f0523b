#include "partition/values/hash_value.h"

#include "partition/values/packed_elements.h"

namespace shmdis::partition {

size_t HashValue::set_all(std::span<const std::string_view> names_and_values) {
  const size_t count = names_and_values.size() / 2;
  const auto field = [&](size_t index) {
    return Element{names_and_values[2 * index], names_and_values[2 * index + 1]};
  };
  size_t done = 0;
  if (!item() && count > 1 && count <= most_packed()) {
    // As much of a new hash as can be is written at once, so that it does not pass through every size of block.
    PackedElements::Builder builder(Type::hash);
    while (done < count && PackedElements::fits(field(done)) && builder.add(field(done))) ++done;
    if (done > 0) builder.assign_to(item(), kNoDeadline);
  }
  size_t added = done;
  for (; done < count; ++done) added += set(field(done)) ? 1 : 0;
  return added;
}

}  // namespace shmdis::partition
