// How slots change hands.
//
// The operator only sets each slot's goal in the map. Its owner's agent does the rest, for a group of slots at a time,
// and works out its next step from what etcd and its store have recorded. So whoever is killed, and when, the move goes
// on from there.
//
//  1. The source writes the target into the map as the slots' `next`. From then on it gives out no fencing token for
//     them, and the target serves them to clients that come with ASKING.
//  2. It makes sure that the target has that map, and has its last token. Then it marks the slots as leaving: it serves
//     the keys that it still has, and answers ASK for all others. So no new key can appear, and one walk finds them
//     all.
//  3. It ships the keys. One transaction records a shipment's number and names, after which those keys cannot change.
//     The target stores them, and the number, in one transaction. A third removes the keys and the record.
//  4. With no key left, it records the hand-over in the map. If etcd does not answer, it tells the target that the
//     slots are whole there, so that any request can be served through ASK for as long as the outage lasts.
//  5. It makes sure that the target has that map, and only then answers MOVED, so that no client is sent in a circle.
//
// At each instant one host at most accepts writes to a key: the source until the key is shipped, and then the target,
// to which nobody is sent before the source has let go. A map that comes late, as to a host that is cut off from etcd,
// cannot make two owners, since only the owner ever gives a slot up. The exception is `forget`, which is why it needs
// the operator's word that the host is stopped, and why a host that starts serves nothing until it has asked.
//
// If no answer comes to a shipment, the source cannot know whether it has landed, or is still in some buffer. So it
// recalls that number. The target lets the first word that it hears of a number decide, and repeats that decision ever
// after. A shipment that turns up late is thus ignored, and can neither overwrite a key nor bring one back.
//
// Neither etcd nor the target is needed for the source to go on serving the keys that it has, but for those of one
// shipment. No lock is held while waiting for either.
#pragma once

#include "cluster/coordinator.h"

namespace shmdis::cluster {

class Mover {
 public:
  Mover(LocalHost& local, Coordinator& coordinator) : local_(local), coordinator_(coordinator) {}

  // Takes the next step, or waits a moment if there is none. Throws std::runtime_error.
  void step();

 private:
  HostLink& link_to(const std::string& id);
  SlotSet choose_group(const SlotSet& slots, const SlotSet& own);
  void announce(const SlotSet& slots, const std::string& target);
  void begin_leaving(const std::string& target);
  void finish_leaving(const ClusterView& view);
  void hand_over(HostLink& link, const std::string& id, const SlotSet& slots);
  void recall(HostLink& link, const std::string& store_id);
  uint64_t ship(HostLink& link, const std::string& store_id, const SlotSet& slots);

  LocalHost& local_;
  Coordinator& coordinator_;
  std::optional<HostLink> link_;
  uint64_t idle_epoch_ = 0;
};

}  // namespace shmdis::cluster
