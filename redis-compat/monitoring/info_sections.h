// INFO's sections.
#pragma once

#include "redis-compat/monitoring/info.h"

namespace shmdis::compat {

void write_server_info(Info& info);
void write_clients_info(Info& info);
void write_memory_info(Info& info);
void write_persistence_info(Info& info);
void write_threads_info(Info& info);
void write_stats_info(Info& info);
void write_replication_info(Info& info);
void write_cpu_info(Info& info);
void write_command_info(Info& info);
void write_error_info(Info& info);
void write_latency_info(Info& info);
void write_cluster_info(Info& info);
void write_keyspace_info(Info& info);

}  // namespace shmdis::compat
