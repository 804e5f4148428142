/* avp-netguard: restricts a deployment's containers to the addresses and ports in its bundle. */
#include <errno.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "runtime/helpers/netguard/programs.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/launch/libavp/message.h"

enum {
	EXIT_OK,
	EXIT_NOT_ATTACHED,
	EXIT_ERROR
};

static const char usage[] =
	"usage: avp-netguard attach BUNDLE      attach its rules, or replace the earlier ones\n"
	"       avp-netguard status BUNDLE      say whether exactly its rules are attached\n"
	"       avp-netguard detach DEPLOYMENT  remove the rules and the cgroups\n\n"
	"BUNDLE is the netguard.avpb that `avpc compile` writes. See avp-netguard(8).\n";

/* Checked first, so that nothing is partly created and the error names the cause. */
static int require_privilege(struct avp_error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capget, &header, sets) == 0 &&
	    sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN))
		return 0;
	return avp_fail(error, EPERM, "cgroup eBPF needs root on the host (CAP_SYS_ADMIN)");
}

static int attach_rules(struct arena *arena, const struct avp_record *netguard,
			const struct cgroups *cgroups, struct avp_error *error)
{
	int result = cgroups_create(cgroups, nullptr, error);
	AVP_FOR_EACH_RECORD(record, avp_get_children(netguard))
		if (result == 0 && record->kind == AVP_RECORD_GUARDED)
			result = cgroups_create(cgroups, avp_get_name(record), error);
	if (result < 0)
		return result;

	struct entries entries = build_map_entries(arena, netguard, cgroups);
	result = programs_attach(&entries, cgroups, error);
	if (result < 0)
		return result;
	cgroups_prune(cgroups, entries.container_cgroups.items, entries.container_cgroups.count);
	return cgroups_mark(cgroups, error);
}

/* A failed first attach removes what it created. After a later failure, every hook still has a
 * program. */
static int attach_or_undo(struct arena *arena, const struct avp_record *netguard,
			  const struct cgroups *cgroups, struct avp_error *error)
{
	bool is_first = !cgroups_get_id(cgroups, nullptr);
	int result = attach_rules(arena, netguard, cgroups, error);
	if (result < 0 && is_first)
		cgroups_remove(cgroups, &(struct avp_error){ 0 });
	return result;
}

static int show_status(struct arena *arena, const struct avp_record *netguard,
		       const struct cgroups *cgroups, struct avp_error *error)
{
	static const char *const descriptions[] = { [ATTACHED_PARTIALLY] = "not attached",
						    [ATTACHED_OTHER_RULES] =
							    "other rules are attached",
						    [ATTACHED_THESE_RULES] = "attached" };
	struct entries entries = build_map_entries(arena, netguard, cgroups);
	int attachment = programs_compare(&entries, cgroups, error);
	if (attachment < 0)
		return attachment;
	printf("%s: %s\n", cgroups->deployment, descriptions[attachment]);
	if (attachment != ATTACHED_THESE_RULES)
		return EXIT_NOT_ATTACHED;
	AVP_FOR_EACH_RECORD(record, avp_get_children(netguard))
		if (record->kind == AVP_RECORD_GUARDED)
			printf("  %s: %s\n", avp_get_name(record),
			       cgroups_have_processes(cgroups, avp_get_name(record)) ? "running"
										     : "empty");
	return EXIT_OK;
}

static int locate_cgroups(const char *deployment, struct cgroups *ret_cgroups,
			  struct avp_error *error)
{
	if (!netguard_name_is_valid(deployment))
		return avp_fail(error, EINVAL, "`%.200s` is not a deployment's name", deployment);
	return require_privilege(error) ?: cgroups_locate(deployment, ret_cgroups, error);
}

static int run_with_bundle(int (*action)(struct arena *, const struct avp_record *,
					 const struct cgroups *, struct avp_error *),
			   const char *path, struct avp_error *error)
{
	struct avp_bundle *bundle;
	int result = avp_bundle_open(path, &bundle, error);
	if (result < 0)
		return result;
	const struct avp_record *netguard = avp_find_record(
		avp_get_enforced_records(avp_bundle_get_header(bundle)), AVP_RECORD_NETGUARD);
	AUTO_ARENA struct arena arena = {};
	struct cgroups cgroups = { 0 };
	if (netguard)
		result = locate_cgroups(avp_get_name(netguard), &cgroups, error)
				 ?: action(&arena, netguard, &cgroups, error);
	else
		result = avp_fail(error, ENOENT,
				  "%.300s has no address rules; they are in netguard.avpb, which "
				  "is written for a deployment that says `netguard`",
				  path);
	avp_bundle_close(bundle);
	return result;
}

static int run_command(const char *command, const char *argument, struct avp_error *error)
{
	struct cgroups cgroups;
	if (strcmp(command, "attach") == 0)
		return run_with_bundle(attach_or_undo, argument, error);
	if (strcmp(command, "status") == 0)
		return run_with_bundle(show_status, argument, error);
	if (strcmp(command, "detach") == 0)
		return locate_cgroups(argument, &cgroups, error) ?: cgroups_remove(&cgroups, error);
	fputs(usage, stderr);
	return EXIT_ERROR;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--help") == 0)
		return fputs(usage, stdout) == EOF ? EXIT_ERROR : EXIT_OK;
	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return puts("avp-netguard " AVPOL_VERSION) == EOF ? EXIT_ERROR : EXIT_OK;

	struct avp_error error;
	int status =
		argc == 3 ? run_command(argv[1], argv[2], &error) : run_command("", "", &error);
	if (status >= 0)
		return status;
	fprintf(stderr, "avp-netguard: %s\n", error.message);
	return EXIT_ERROR;
}
