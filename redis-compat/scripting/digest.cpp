#include "redis-compat/scripting/digest.h"

#include <fmt/format.h>
#include <openssl/sha.h>

namespace shmdis::compat::scripting {

Digest sha1_of(std::string_view bytes) {
  unsigned char raw[SHA_DIGEST_LENGTH] = {};
  SHA1(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), raw);
  Digest digest;
  fmt::format_to(digest.data(), "{:02x}", fmt::join(raw, ""));
  return digest;
}

}  // namespace shmdis::compat::scripting
