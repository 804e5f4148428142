/* The parts of avp-pod. Each returns 0, or a negative errno with a message in `error`, in whose
 * arena the results are allocated. */
#pragma once

#include "base/buffer.h"
#include "base/system_error.h"

constexpr int POLL_INTERVAL_MICROSECONDS = 250000;

/* Unpacks into a new directory, and writes nowhere else whatever paths the archive has. */
int unpack_archive(struct system_error *error, const char *archive_path, const char *directory);
/* Waits until a Service of this namespace has an address. */
int wait_for_service(struct system_error *error, const char *service, const char **ret_address);
