#include "tests/support/bundles.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>

#include "runtime/launch/bundle/landlock.h"

size_t add_profile(struct buffer *bundle, const char *name, uint8_t flags)
{
	static const uint64_t all[AVP_CLASS_COUNT] = { AVP_FS_ALL, AVP_NET_ALL, AVP_SCOPE_ALL };
	size_t profile = record_open(bundle, RECORD(AVP_RECORD_PROFILE, flags, .value = 6));
	record_add_string(bundle, RECORD(.kind = AVP_RECORD_NAME), name);
	for (size_t key = 0; key < AVP_CLASS_COUNT; key++)
		record_add(bundle,
			   RECORD(AVP_RECORD_HANDLED, .key = (uint16_t)key, .value = all[key]),
			   nullptr, 0);
	return profile;
}

void add_filter(struct buffer *bundle, long number, uint32_t verdict)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)number, 0, 1),
		BPF_STMT(BPF_RET, verdict),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	uint8_t flags = verdict == SECCOMP_RET_USER_NOTIF ? AVP_NOTIFIES : 0;
	record_add(bundle, RECORD(AVP_RECORD_FILTER, flags, .value = seccomp_arch_native()),
		   program, sizeof(program));
}

const char *save_bundle(struct buffer *bundle)
{
	const char *path = write_file(create_scratch_directory(), "policy.avpb", "");
	FILE *file = fopen(path, "we");
	bundle_seal(bundle, bundle->size);
	assert_non_null(file);
	assert_int_equal(fwrite(bundle->bytes, 1, bundle->size, file), bundle->size);
	assert_int_equal(fclose(file), 0);
	return path;
}
