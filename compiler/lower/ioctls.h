/* The ioctl allow-list of policies/implied.avpol, and the requests that a policy adds to it. */
#pragma once

#include "compiler/model/policy.h"

/* Matches every ioctl call whose request is outside the built-in allow-list. */
const struct condition *get_unlisted_ioctl_condition(const struct policy *policy, enum arch arch);

/* Matches the calls that satisfy an allow rule among `rules` with a request that the same rule
 * names with `==` or `in`. Returns nullptr if no rule names a request. */
const struct condition *find_named_ioctl_requests(struct arena *arena,
						  const struct syscall_rules *rules);

/* Matches the ioctl calls that the guard refuses: neither on the allow-list nor named by `rules`.
 */
const struct condition *build_ioctl_guard_condition(struct arena *arena,
						    const struct policy *policy,
						    const struct syscall_rules *rules);

static inline uint32_t get_ioctl_number(enum arch arch)
{
	return (uint32_t)find_syscall_by_name("ioctl")->number[arch];
}
