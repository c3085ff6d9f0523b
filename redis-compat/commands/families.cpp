#include "redis-compat/commands/families.h"

namespace shmdis::compat {

Family acl_commands();
Family bitmap_commands();
Family client_commands();
Family client_mode_commands();
Family cluster_commands();
Family cluster_host_commands();
Family command_commands();
Family config_commands();
Family connection_commands();
Family counter_commands();
Family database_commands();
Family dictionary_commands();
Family dump_commands();
Family expiry_commands();
Family function_commands();
Family geo_commands();
Family hash_commands();
Family hash_expiry_commands();
Family hyperloglog_commands();
Family key_commands();
Family latency_commands();
Family list_commands();
Family lock_commands();
Family memory_commands();
Family partition_commands();
Family pubsub_commands();
Family rate_commands();
Family rate_policy_commands();
Family replication_commands();
Family script_commands();
Family server_commands();
Family set_commands();
Family snapshot_commands();
Family sort_commands();
Family sorted_set_algebra_commands();
Family sorted_set_commands();
Family sorted_set_range_commands();
Family stream_commands();
Family stream_group_commands();
Family stream_info_commands();
Family stream_pending_commands();
Family stream_read_commands();
Family string_commands();
Family substring_commands();
Family transaction_commands();

std::vector<Family> all_families() {
  // clang-format off
  return {
      acl_commands(),
      bitmap_commands(),
      client_commands(),
      client_mode_commands(),
      cluster_commands(),
      cluster_host_commands(),
      command_commands(),
      config_commands(),
      connection_commands(),
      counter_commands(),
      database_commands(),
      dictionary_commands(),
      dump_commands(),
      expiry_commands(),
      function_commands(),
      geo_commands(),
      hash_commands(),
      hash_expiry_commands(),
      hyperloglog_commands(),
      key_commands(),
      latency_commands(),
      list_commands(),
      lock_commands(),
      memory_commands(),
      partition_commands(),
      pubsub_commands(),
      rate_commands(),
      rate_policy_commands(),
      replication_commands(),
      script_commands(),
      server_commands(),
      set_commands(),
      snapshot_commands(),
      sort_commands(),
      sorted_set_algebra_commands(),
      sorted_set_commands(),
      sorted_set_range_commands(),
      stream_commands(),
      stream_group_commands(),
      stream_info_commands(),
      stream_pending_commands(),
      stream_read_commands(),
      string_commands(),
      substring_commands(),
      transaction_commands(),
  };
  // clang-format on
}

}  // namespace shmdis::compat
