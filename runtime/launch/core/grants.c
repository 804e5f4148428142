#include "runtime/launch/core/grants.h"

#include <sys/stat.h>

constexpr int PATH_RULE = 1;

int avp_add_path_rule(const struct avp_plan *plan, int fd, uint64_t *rights,
		      struct avp_file *ret_file)
{
	int result = avp_stat_file(fd, "", ret_file);
	if (!S_ISDIR(ret_file->mode))
		*rights &= AVP_FS_NON_DIRECTORY_RIGHTS | AVP_ACCESS_METADATA;
	struct [[gnu::packed]] {
		uint64_t rights;
		int32_t fd;
	} rule = { *rights & plan->handled[AVP_CLASS_FILES] &
			   avp_get_landlock_rights(plan->landlock_abi).files,
		   fd };
	if (result < 0 || !rule.rights)
		return result;
	return (int)SYS(landlock_add_rule, plan->ruleset, PATH_RULE, &rule, 0);
}

void avp_add_metadata_grant(struct avp_plan *plan, struct avp_identity identity)
{
	struct avp_identity *slot = plan->metadata_grants + plan->metadata_grant_count++;
	for (; slot > plan->metadata_grants && avp_compare_identities(slot[-1], identity) > 0;
	     slot--)
		*slot = slot[-1];
	*slot = identity;
}
