#include "tests/support/peer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/filters.h"
#include "tests/support/test.h"

struct filter read_filter(struct arena *arena, int descriptor)
{
	size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
	struct sock_filter *code = arena_allocate(arena, 1, size);
	assert_int_equal(pread(descriptor, code, size, 0), size);
	close(descriptor);
	return (struct filter){ code, size / sizeof(*code) };
}

struct filter export_libseccomp(struct arena *arena, scmp_filter_ctx context)
{
	int descriptor = memfd_create("filter", MFD_CLOEXEC);
	assert_int_equal(seccomp_export_bpf(context, descriptor), 0);
	seccomp_release(context);
	return read_filter(arena, descriptor);
}

void export_policy(const char *policy, struct filter ret_filters[ARCH_COUNT])
{
	struct compilation *compilation = compile_or_fail("test.avpol", policy);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		struct filter filter = compilation->confinements.items[0]->filters->exported[arch];
		filter.items = arena_copy(get_test_arena(), filter.items,
					  filter.count * sizeof(*filter.items));
		ret_filters[arch] = filter;
	}
	compilation_free(compilation);
}
