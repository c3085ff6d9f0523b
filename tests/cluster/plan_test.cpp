#include "cluster/plan.h"

#include <gtest/gtest.h>

#include "redis-compat/error.h"

namespace shmdis::cluster {
namespace {

using compat::ClusterMap;
using compat::kSlotCount;
using compat::SlotPlace;

size_t count_goal(const ClusterMap& map, size_t member) {
  return map.slots_where([&](const SlotPlace& place) { return place.goal == member; }).count();
}

// Returns how many slots moved.
size_t finish_moves(ClusterMap& map) {
  size_t moved = 0;
  for (SlotPlace& place : map.slots) moved += std::exchange(place.owner, place.goal) != place.goal ? 1 : 0;
  return moved;
}

ClusterMap map_of(size_t hosts) {
  ClusterMap map{.epoch = 1, .slots = std::vector<SlotPlace>(kSlotCount)};
  while (map.members.size() < hosts) map.members.push_back({compat::random_id()});
  plan_rebalance(map);
  finish_moves(map);
  return map;
}

TEST(Plan, OnlyTheSlotsOfTheHostThatComesOrGoesMove) {
  for (const size_t hosts : {1, 2, 6, 99}) {
    ClusterMap map = map_of(hosts);
    map.members.push_back({compat::random_id()});
    plan_rebalance(map);
    const std::string planned = map.serialize();
    plan_rebalance(map);
    EXPECT_EQ(ClusterMap::parse(map.serialize()).serialize(), planned);
    EXPECT_EQ(finish_moves(map), kSlotCount / (hosts + 1));
    for (size_t member = 0; member <= hosts; ++member) EXPECT_LE(count_goal(map, member) - kSlotCount / (hosts + 1), 1);

    const size_t drained_slots = count_goal(map, 0);
    plan_drain(map, 0);
    plan_rebalance(map);
    EXPECT_EQ(count_goal(map, 0), 0);
    EXPECT_EQ(finish_moves(map), drained_slots);
  }
}

TEST(Plan, TheLastHostCannotGo) {
  ClusterMap map = map_of(2);
  plan_drain(map, 0);
  EXPECT_THROW(plan_drain(map, 1), std::runtime_error);
}

TEST(Plan, ASlotThatWasMovingToOrFromAForgottenHostStaysWithTheOther) {
  ClusterMap map = map_of(3);
  map.slots[0] = {.owner = 0, .next = 2, .goal = 2};
  map.slots[1] = {.owner = 2, .next = 0, .goal = 0};
  forget_member(map, 0);
  EXPECT_EQ(map.slots[0], (SlotPlace{.owner = 1, .goal = 1}));
  EXPECT_EQ(map.slots[1], map.slots[0]);
  EXPECT_EQ(finish_moves(map), 0);
  EXPECT_EQ(count_goal(map, 0), kSlotCount / 2);
}

TEST(ClusterMap, OnlyAWholeOneIsRead) {
  const std::string host = "cluster 1 s\nhost " + compat::random_id() + " store 127.0.0.1 1 0\n";
  EXPECT_EQ(ClusterMap::parse(host + "slots 0 16383 0 - 0\n").members.size(), 1);
  for (const char* rest : {"", "slots 0 16382 0 - 0", "slots 1 16383 0 - 0", "slots 0 16384 0 - 0",
                           "slots 0 16383 1 - 0", "slots 0 16383 0 1 0", "slots 0 16383 0 0 0", "slots \"0"}) {
    EXPECT_THROW(ClusterMap::parse(host + rest), compat::CommandError) << rest;
  }
  for (const std::string& text : {host + host + "slots 0 16383 0 - 0\n", std::string("cluster 1 secret\n")}) {
    EXPECT_THROW(ClusterMap::parse(text), compat::CommandError) << text;
  }
}

}  // namespace
}  // namespace shmdis::cluster
