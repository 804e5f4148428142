/* Internal interface of syscall lowering: implied rules, guards and filter generation. */
#pragma once

#include "compiler/lower/lower.h"

#define IMPLIED_BIT(implied) (1U << (implied))

/* Returns the IMPLIED_BITs of the socket profiles that the ruleset's rights need. */
unsigned get_implied_socket_profiles(const struct ruleset *ruleset);
/* Return the IMPLIED_BITs of the guards that complement Landlock, and the subset of `enforced` that
 * an exported filter keeps. */
unsigned get_enforced_guards(const struct confinement *confinement, bool makes_tcp_sockets);
unsigned get_exported_guards(const struct confinement *confinement, unsigned enforced);

/* Returns the profile's rules, followed by those of each implied profile whose bit is set in
 * `implied`. */
struct syscall_rules gather_rules(struct arena *arena, const struct confinement *confinement,
				  enum arch arch, unsigned implied);

/* Reports two denials that give the same call different errnos. */
void check_errno_conflicts(struct diagnostics *diagnostics, const struct syscall_rules *rules);

/* Generates and proves the filters, or returns cached ones. Returns nullptr after reporting an
 * error. */
const struct filters *lower_filters(struct lowering *lowering,
				    const struct confinement *confinement);

/* Returns true if the supervisor can confine the profile's local sockets to the call on a kernel
 * whose Landlock cannot. */
bool can_use_fallback_filter(const struct confinement *confinement);
