/* libshmdis runs Redis commands on a shmdis store in the caller's own thread, with no socket.
 *
 * A handle is one client. One thread at a time may use it, so give each thread its own. It may be used after fork:
 * the child attaches afresh, with the same database and protocol selected.
 *
 * Every function that returns an int returns SHMDIS_FAILED on failure, and shmdis_error() says why. The handle stays
 * usable. Bytes that a call hands back belong to the handle, and last until its next call has read its arguments. */
#ifndef SHMDIS_H
#define SHMDIS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C. */

typedef struct shmdis shmdis;

enum { SHMDIS_FAILED = -1 };

/* Attaches to the store in a directory, such as "/dev/shm/shmdis-6379". NULL on failure. */
shmdis* shmdis_open(const char* dir);
void shmdis_close(shmdis* handle);
/* Why this thread's last failed call failed. A command's own error starts with its code, such as "WRONGTYPE". */
const char* shmdis_error(void);

/* Runs whole RESP requests, and hands back their RESP replies. 0 on success; an error reply is not a failure. If any
 * request is malformed or unfinished, none is run. A blocking command waits inside the call. */
int shmdis_execute(shmdis* handle, const char* request, size_t size, const char** reply, size_t* reply_size);
/* The same for one command, given as its words. If `sizes` is NULL, the words are C strings. */
int shmdis_command(shmdis* handle, size_t count, const char* const* words, const size_t* sizes, const char** reply,
                   size_t* reply_size);

/* `should_stop` is asked when a call begins to wait, after each signal and about every 100 ms. If it returns nonzero,
 * the command that waits is dropped with those after it, and the call fails. It must not use the handle. */
void shmdis_set_interrupt(shmdis* handle, int (*should_stop)(void* context), void* context);

/* The typed calls. An error reply is a failure. A `ttl_ms` of 0 means that the key does not expire. */

/* Selects a database by its number or its dictionary's name. 0 on success. */
int shmdis_select(shmdis* handle, const char* database);
/* 1 if the key was found, or 0. */
int shmdis_get(shmdis* handle, const char* key, size_t key_size, const char** value, size_t* value_size);
/* 0 on success. */
int shmdis_set(shmdis* handle, const char* key, size_t key_size, const char* value, size_t value_size, int64_t ttl_ms);
/* 1 if it was stored, or 0 if the key exists. */
int shmdis_add(shmdis* handle, const char* key, size_t key_size, const char* value, size_t value_size, int64_t ttl_ms);
/* 1 if the key existed, or 0. */
int shmdis_delete(shmdis* handle, const char* key, size_t key_size);
/* Adds to an integer. A missing key is first set to `initial`, for `ttl_ms`, in the same atomic step. 0 on success. */
int shmdis_incr(shmdis* handle, const char* key, size_t key_size, int64_t increment, int64_t initial, int64_t ttl_ms,
                int64_t* sum);

typedef struct shmdis_quota {
  int64_t remaining;
  int64_t wait_ms;
  int64_t reset_ms;
} shmdis_quota;

/* RATE.HIT: 1 if the hit is allowed, or 0. `quota` may be NULL. */
int shmdis_rate_hit(shmdis* handle, const char* key, size_t key_size, const char* policy, int64_t cost,
                    shmdis_quota* quota);

/* LOCK.ACQUIRE: 1 and a fencing token, or 0 if the lock is still held after `wait_ms`. */
int shmdis_lock(shmdis* handle, const char* key, size_t key_size, int64_t ttl_ms, int64_t wait_ms, int64_t* token);
/* LOCK.RENEW and LOCK.RELEASE: 1, or 0 if the token no longer holds the lock. */
int shmdis_renew(shmdis* handle, const char* key, size_t key_size, int64_t token, int64_t ttl_ms);
int shmdis_unlock(shmdis* handle, const char* key, size_t key_size, int64_t token);

/* NOLINTEND(modernize-use-using,readability-identifier-naming) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
