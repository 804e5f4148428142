/* CRC-32C by the processor's own instruction: SSE 4.2 on x86_64, the CRC extension on aarch64. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint32_t avp_crc32c(const void *bytes, size_t size);
