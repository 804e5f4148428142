/*
 * Runs a shell command under the profile of summarize.avpol, through libavp.
 *
 *     avpc compile summarize.avpol -o out
 *     cc launch.c $(pkg-config --cflags --libs avp) -o launch
 *     ./launch out/policy.avpb workspace=/tmp/work data=/srv/data 'ls /srv/data'
 */
#include <avp.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	if (argc != 5) {
		fputs("usage: launch BUNDLE workspace=DIR data=DIR SCRIPT\n", stderr);
		return 2;
	}

	/* A server does this once, and then launches from any thread. */
	struct avp_bundle *bundle;
	struct avp_error error;
	if (avp_bundle_open(argv[1], &bundle, &error) < 0) {
		fprintf(stderr, "launch: %s\n", error.message);
		return 126;
	}

	struct avp_request request = {
		.profile = "summarize",
		.argv = (const char *[]){ "sh", "-c", argv[4], NULL },
		.settings = (const char *[]){ argv[2], argv[3], NULL },
		.streams = { 0, 1, 2 },
	};
	struct avp_outcome outcome;
	avp_run(bundle, &request, &outcome);
	avp_bundle_close(bundle);

	if (outcome.ending != AVP_EXITED)
		fprintf(stderr, "launch: %s: %s\n", avp_ending_name(outcome.ending),
			outcome.message);
	return avp_exit_status(&outcome);
}
