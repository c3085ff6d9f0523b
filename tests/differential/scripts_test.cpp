#include <gtest/gtest.h>

#include "tests/differential/family.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

constexpr const char* kScripts[] = {
    R"lua(return redis.call())lua",
    R"lua(return redis.call('nosuch'))lua",
    R"lua(return redis.call('get'))lua",
    R"lua(return redis.call('client','nosuch'))lua",
    R"lua(return redis.call('multi'))lua",
    R"lua(return redis.call('get',{}))lua",
    R"lua(return redis.pcall('get',{}))lua",
    R"lua(return redis.pcall())lua",
    R"lua(return {pcall(redis.call,'get')})lua",
    R"lua(local a,b=xpcall(function() redis.call('get') end, function(e) return type(e) end) return b)lua",
    R"lua(error('x'))lua",
    R"lua(error({err='MY x'}))lua",
    R"lua(error({}))lua",
    R"lua(error(nil))lua",
    R"lua(error(12))lua",
    R"lua(error({err=1}))lua",
    R"lua(error(true))lua",
    R"lua(return {pcall(error,{err='a'})})lua",
    R"lua(return +)lua",
    R"lua(a=1)lua",
    R"lua(return a)lua",
    R"lua(return _G[{}])lua",
    R"lua(rawset(_G,'a',1))lua",
    R"lua(setmetatable(_G,{}))lua",
    R"lua(table.insert(redis,1))lua",
    R"lua(getmetatable('').__index=1)lua",
    R"lua(KEYS[1]='a' return KEYS[1])lua",
    R"lua(setfenv(1,{}) return 1)lua",
    R"lua(return redis.sha1hex())lua",
    R"lua(return redis.setresp(4))lua",
    R"lua(return redis.setresp())lua",
    R"lua(return redis.log(1))lua",
    R"lua(return redis.log(9,'a'))lua",
    R"lua(return redis.log('a','a'))lua",
    R"lua(return redis.set_repl(9))lua",
    R"lua(return redis.set_repl())lua",
    R"lua(return redis.error_reply(1))lua",
    R"lua(return redis.error_reply('a'))lua",
    R"lua(return redis.error_reply(''))lua",
    R"lua(return redis.error_reply('-a b'))lua",
    R"lua(return {err='a'})lua",
    R"lua(return {err=''})lua",
    R"lua(return {err='-a b\r\n'})lua",
    R"lua(return redis.status_reply())lua",
    R"lua(return redis.acl_check_cmd())lua",
    R"lua(return redis.acl_check_cmd('zz'))lua",
    R"lua(return redis.acl_check_cmd('get'))lua",
    R"lua(math.randomseed(1) return {math.random(1000),math.random(5,100),tostring(math.random())})lua",
    R"lua(return math.random(0))lua",
    R"lua(return cjson.encode({1,2,{},{a='/\127\1é'},1e100,0.1,2^53,cjson.null,[10]=true}))lua",
    R"lua(return cjson.encode({[100]=1}))lua",
    R"lua(return cjson.encode({[1.5]=1}))lua",
    R"lua(return cjson.encode({[true]=1}))lua",
    R"lua(return cjson.encode(type))lua",
    R"lua(return cjson.encode(0/0))lua",
    R"lua(return cjson.encode())lua",
    R"lua(local a={} a[1]=a return cjson.encode(a))lua",
    R"lua(return cjson.decode(string.rep('[',2000)))lua",
    R"lua(return cjson.decode(''))lua",
    R"lua(return cjson.decode('{a}'))lua",
    R"lua(return cjson.decode('{"a" 1}'))lua",
    R"lua(return cjson.decode('{"a":1 2}'))lua",
    R"lua(return cjson.decode('[1 2]'))lua",
    R"lua(return cjson.decode('[1,]'))lua",
    R"lua(return cjson.decode('1 2'))lua",
    R"lua(return cjson.decode('"a'))lua",
    R"lua(return cjson.decode('"\\x"'))lua",
    R"lua(return cjson.decode('"\\ud800"'))lua",
    R"lua(return cjson.decode('hello'))lua",
    R"lua(return cjson.decode('a\0'))lua",
    R"lua(return cjson.decode({}))lua",
    R"lua(return {cjson.encode_sparse_array()})lua",
    R"lua(return cjson.encode_number_precision(16))lua",
    R"lua(return cmsgpack.pack())lua",
    R"lua(return cmsgpack.pack({},1.5,2^63,2^64,type,1/0,{1,nil,3},-2^63))lua",
    R"lua(return cmsgpack.unpack('\145'))lua",
    R"lua(return cmsgpack.unpack('\193'))lua",
    R"lua(return cmsgpack.unpack('\196\1a'))lua",
    R"lua(return cmsgpack.unpack_one('\1',5))lua",
    R"lua(return cmsgpack.unpack_one('\1',-1))lua",
    R"lua(return {cmsgpack.unpack_limit('\1\2\3',0,0)})lua",
    R"lua(return {cmsgpack.unpack_limit('\1\2\3',0,1)})lua",
    R"lua(return {cmsgpack.unpack_limit('\1\2\3',2)})lua",
    R"lua(return struct.pack('>!4bi2xIlTfdc2c0s',1,2,3,-4,5,6,7,'abc','de','f'))lua",
    R"lua(return {struct.unpack('bc0s','\2abcd\0')})lua",
    R"lua(return struct.pack('y'))lua",
    R"lua(return struct.pack('i33',1))lua",
    R"lua(return struct.pack('!3b',1))lua",
    R"lua(return struct.pack('c5','a'))lua",
    R"lua(return struct.unpack('i','a'))lua",
    R"lua(return struct.unpack('s','a'))lua",
    R"lua(return struct.unpack('c0','a'))lua",
    R"lua(return struct.unpack('b','a',0))lua",
    R"lua(return struct.size('s'))lua",
    R"lua(return struct.size('c0'))lua",
    R"lua(return struct.size('i99999999999'))lua",
    R"lua(return bit.band({}))lua",
    R"lua(return loadstring('\27Lua'))lua",
    R"lua(return {loadstring('\27Lua')})lua",
    R"lua(return unpack({},1,2^31-1))lua",
    R"lua(return unpack({1},-2^31,2^31-1))lua",
    R"lua(local function f() return 1+f() end return f())lua",
    R"lua(return coroutine.wrap(function() return redis.call('ping') end)())lua",
    R"lua(coroutine.yield())lua",
};

TEST(Scripts, MatchRedisInTheirLibrariesAndErrors) {
  if (!Server::has_redis()) GTEST_SKIP();
  const Server ours;
  const Server redis({}, {.redis = true});
  Client our_client = ours.connect();
  Client redis_client = redis.connect();
  for (const char* hello : {"HELLO 2", "HELLO 3"}) {
    our_client(hello);
    redis_client(hello);
    for (const char* script : kScripts) {
      EXPECT_EQ(our_client({"EVAL", script, 0}), redis_client({"EVAL", script, 0})) << script;
    }
  }
}

TEST(Scripts, MatchRedisOnRandomCommandsAndValues) {
  Family family;
  family.forms = {
      {"EVAL runner 0 (SET key value | GET key | INCR key | MGET {key} | DEL key | TYPE key | SELECT (0 | 1))", 6},
      {"EVAL runner 0 (RPUSH list {member} | LRANGE list 0 -1 | LPOP list [count] | HSET hash member value)", 4},
      {"EVAL runner 0 (ZADD zset {score member} | ZRANGE zset 0 -1 WITHSCORES | ZSCORE zset member)", 4},
      {"EVAL_RO runner 0 (GET key | SET key value)", 1},
      {"EVAL codec 0 {value | score}", 6},
      {"FUNCTION LOAD [REPLACE] library", 1},
      {"(FUNCTION DELETE (A | B) | FUNCTION STATS | FUNCTION LIST LIBRARYNAME (A | B) WITHCODE)", 1},
      {"(FCALL | FCALL_RO) (F | G) (0 | 1) key value", 2},
  };
  for (Form& form : family.forms) form.mutate = false;
  family.words = {
      {"list", {"l1", "l2"}},
      {"hash", {"h1", "h2"}},
      {"zset", {"z1", "z2"}},
      {"runner",
       {"return redis.call(unpack(ARGV))", "return redis.pcall(unpack(ARGV))",
        "redis.setresp(3) return {redis.pcall(unpack(ARGV))}", "#!lua\nreturn type(redis.call(unpack(ARGV)))"}},
      {"codec",
       {"return cjson.encode(ARGV)", "return cjson.decode(cjson.encode(ARGV))", "return cmsgpack.pack(ARGV)",
        "return cmsgpack.unpack(cmsgpack.pack(ARGV))", "return cmsgpack.pack(tonumber(ARGV[1]) or 0)",
        "return cjson.encode(tonumber(ARGV[1]) or 0)",
        "return struct.pack('>dI2c0', tonumber(ARGV[1]) or 0, 7, ARGV[1])", "return redis.sha1hex(ARGV[1])",
        "return bit.tohex(bit.rol(#ARGV[1], #ARGV))"}},
      {"library",
       {"#!lua name=A\nredis.register_function('f', function(k, a) return redis.call('SET', k[1], a[1]) end)",
        "#!lua name=B\nredis.register_function('f', function(k, a) return {k, a} end)",
        "#!lua name=B\nredis.register_function{function_name='g', callback=function(k) return k end, "
        "flags={'no-writes'}}"}},
  };
  compare_with_redis(family);
}

}  // namespace
}  // namespace shmdis::test
