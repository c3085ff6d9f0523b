#!/usr/bin/env bash
# Times the nginx module beside ngx.shared.DICT. The store needs `dict bench 256mb noeviction`, which this empties.
set -euo pipefail

store=${1:?usage: bench/nginx.sh STORE}
root=$(dirname "$(dirname "$(realpath "$0")")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cat >"$scratch/nginx.conf" <<END
load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off;
  $(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
  lua_package_path "$root/client/nginx/?.lua;;";
  lua_package_cpath "$root/build/?.so;;";
  lua_shared_dict real 256m;
  init_by_lua_block { require("shmdis").install("$store", "bench") }
  init_worker_by_lua_block {
    local succeeded, fault = pcall(dofile("$root/bench/nginx.lua"))
    if not succeeded then io.stderr:write(fault, "\n") end
    os.exit(succeeded and 0 or 1)
  }
}
END
/usr/sbin/nginx -p "$scratch" -c nginx.conf -e stderr
