#include "runtime/launch/bundle/checksum.h"

#include <string.h>

#if defined(__x86_64__)
#define CRC_TARGET "sse4.2"
#define CRC_WORD __builtin_ia32_crc32di
#define CRC_BYTE __builtin_ia32_crc32qi
#else
#include <arm_acle.h>
#define CRC_TARGET "+crc"
#define CRC_WORD __crc32cd
#define CRC_BYTE __crc32cb
#endif

[[gnu::target(CRC_TARGET)]] uint32_t avp_crc32c(const void *bytes, size_t size)
{
	const unsigned char *next = bytes;
	uint32_t crc = UINT32_MAX;
	for (uint64_t word; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		crc = (uint32_t)CRC_WORD(crc, word);
	}
	while (size--)
		crc = CRC_BYTE(crc, *next++);
	return ~crc;
}
