#include "tools/cli/launch.h"

#include "compiler/model/keywords.h"
#include "runtime/launch/libavp/command_line.h"
#include "tools/cli/cli.h"

/*
 * Names the unsupported claims, and returns true if the ABI is too old. libavp also rejects the
 * launch, but can report only the ABI version.
 */
static bool report_unsupported_claims(const struct confinement *confinement)
{
	int abi = avp_landlock_abi();
	for (enum claim claim = 0; abi > 0 && claim < CLAIM_COUNT; claim++) {
		const struct keyword *keyword = &claim_keywords.items[claim];
		if (confinement->required_claims[claim] && abi < (int)keyword->value &&
		    !confinement->profile->waivers[claim].lo)
			fprintf(stderr,
				"avpc: this kernel cannot enforce the claim `%s`; to run without "
				"it, "
				"add `waive %s` to the profile\n",
				keyword->name, keyword->name);
	}
	return abi < confinement->minimum_abi;
}

int launch_prepare(struct compilation *compilation, const char *path, enum proxy_mode mode,
		   struct launch *ret_launch)
{
	*ret_launch = (struct launch){ 0 };
	struct buffer bytes = { 0 };
	if (compilation_succeeded(compilation))
		bytes = build_profile_bundle(compilation);
	int status = cli_report(compilation, path);
	if (status != EXIT_YES)
		return status;
	struct avp_error error;
	if (avp_bundle_load(bytes.bytes, bytes.size, &ret_launch->bundle, &error) < 0)
		return cli_fail("%s", error.message);
	ret_launch->kernel_is_too_old =
		report_unsupported_claims(compilation->confinements.items[0]);
	int result = host_proxy_start(compilation, compilation->policy.profiles.items[0], mode,
				      &ret_launch->proxy);
	return result < 0 ? cli_fail("cannot start the proxy: %s", strerror(-result)) : EXIT_YES;
}

int launch_run_command(const struct launch *launch, char **arguments)
{
	return avp_run_command_line(launch->bundle,
				    launch->proxy.monitor ? &launch->proxy.listener : nullptr,
				    "avpc", arguments);
}

void launch_end(struct launch *launch)
{
	host_proxy_stop(&launch->proxy);
	avp_bundle_close(launch->bundle);
}
