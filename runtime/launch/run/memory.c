/*
 * avp-run allocates a few times and frees nothing until it exits. libc's allocator would spend a
 * tenth of the launch on its initialization, so this bump allocator replaces it.
 */
#include <errno.h>
#include <stdckdint.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct allocation {
	size_t size;
	alignas(max_align_t) char bytes[];
};

/* Memory is never used twice, so it is still zero. */
void *calloc(size_t count, size_t size)
{
	static alignas(struct allocation) char pool[64 << 10];
	static size_t used;

	size_t requested_size, total_size;
	if (ckd_mul(&requested_size, count, size) ||
	    ckd_add(&total_size, requested_size, 2 * sizeof(struct allocation))) {
		errno = ENOMEM;
		return nullptr;
	}
	total_size -= total_size % sizeof(struct allocation);

	struct allocation *allocation = (struct allocation *)(pool + used);
	if (total_size <= sizeof(pool) - used)
		used += total_size;
	else
		allocation = mmap(nullptr, total_size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (allocation == MAP_FAILED)
		return nullptr;
	allocation->size = requested_size;
	return allocation->bytes;
}

void *malloc(size_t size)
{
	return calloc(1, size);
}

void *realloc(void *old, size_t size)
{
	void *bytes = calloc(1, size);
	if (!bytes || !old)
		return bytes;
	size_t old_size = ((struct allocation *)old)[-1].size;
	return memcpy(bytes, old, old_size < size ? old_size : size);
}

void free(void *)
{
}
