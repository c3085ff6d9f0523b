#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

TEST(Acl, RulesMatchRedis) {
  Family family{.mixed_types = false};
  family.forms = {
      {"ACL SETUSER user {rule}", 10, kExact, false},
      {"ACL SETUSER user {grant} {pattern}", 6, kExact, false},
      {"ACL GETUSER user", 4},
      {"ACL (LIST | USERS | WHOAMI | CAT)", 2, kExact, false},
      {"ACL DELUSER user", 1, kExact, false},
      {"ACL DRYRUN user (GET name | SET name 1 [GET] | MGET {name} | DEL {name} | STRLEN name | COPY name name)", 6,
       kExact, false},
      {"ACL DRYRUN user (LMOVE name name LEFT LEFT | ZUNIONSTORE name #{name} | SORT name [STORE name] | "
       "XREAD STREAMS name 0 | BITFIELD name (GET U8 0 | SET U8 0 1) | BLPOP {name} 0 | OBJECT ENCODING name)",
       6, kExact, false},
      {"ACL DRYRUN user (PUBLISH name name | SPUBLISH name name | SUBSCRIBE {name} | PSUBSCRIBE {name} | "
       "UNSUBSCRIBE name | SELECT (0 | 1) | CLIENT (ID | LIST) | FLUSHALL | PING | AUTH name | GET | NONESUCH)",
       6, kExact, false},
  };
  const std::vector<std::string> grants = {
      "+@all",   "allcommands", "+@all",        "-@all",      "+@read",  "+@write", "-@write",  "-@dangerous",
      "+@SLOW",  "-@fast",      "+@pubsub",     "-@keyspace", "+GET",    "-get",    "+set",     "+client",
      "-client", "+client|id",  "-client|list", "+select|1",  "+get|A1", "-select", "-failover"};
  const std::vector<std::string> patterns = {
      "~a*",       "~b?", "%R~a*", "%W~a*",         "%W~b1",           "%R~*",           "%wr~[ab]2",
      "resetkeys", "&a*", "&b1",   "resetchannels", "(+@all ~b* &b*)", "(+@read %R~a1)", "(allkeys +set)"};
  std::vector<std::string> rules = {"on",
                                    "OFF",
                                    "nopass",
                                    "resetpass",
                                    ">p",
                                    ">q",
                                    "<p",
                                    "#" + std::string(64, 'a'),
                                    "!" + std::string(64, 'a'),
                                    "#short",
                                    "reset",
                                    "skip-sanitize-payload",
                                    "sanitize-payload",
                                    "clearselectors",
                                    "~*",
                                    "allkeys",
                                    "&*",
                                    "allchannels",
                                    "nocommands",
                                    "",
                                    "(+get",
                                    "~a1)",
                                    "()",
                                    "(on)",
                                    "%R",
                                    "%~a",
                                    "%X~a",
                                    "~a b",
                                    "&a b",
                                    "+",
                                    "+@",
                                    "+get|",
                                    "-get|a",
                                    "+client|nonesuch",
                                    "+client|id|x",
                                    "+nonesuch",
                                    "-@nonesuch",
                                    "word"};
  rules.insert(rules.end(), grants.begin(), grants.end());
  rules.insert(rules.end(), patterns.begin(), patterns.end());
  family.words = {{"user", {"ann", "bob", "cy"}},
                  {"name", {"a1", "a2", "b1", "b2", "a*", "c"}},
                  {"rule", rules},
                  {"grant", grants},
                  {"pattern", patterns}};
  family.followed = false;
  compare_with_redis(family);
}

}  // namespace
}  // namespace shmdis::test
