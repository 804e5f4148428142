#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/servers/common/credential.h"
#include "runtime/servers/sandbox/core.h"
#include "runtime/servers/sandbox/keys.h"
#include "tests/deploy/faulty/fault.h"

WRAP(key_is_well_formed);
WRAP(credential_is_bearer);
WRAP(turn_find);
WRAP(turn_end);
WRAP(avp_start_probe);
WRAP(outbox_collect);

bool wrap_key_is_well_formed(const char *key)
{
	return has_fault("any key") || real_key_is_well_formed(key);
}

bool wrap_credential_is_bearer(const struct credential *token, const char *authorization)
{
	return has_fault("any token") || real_credential_is_bearer(token, authorization);
}

struct turn *wrap_turn_find(struct sandbox_core *core, const char *key, const char *owner,
			    struct request_error *refusal)
{
	struct turn *turn;
	TAILQ_FOREACH(turn, &core->turns, in_core)
		if (has_fault("any owner") && strings_equal(turn->key, key))
			owner = turn->owner;
	return real_turn_find(core, key, owner, refusal);
}

bool wrap_turn_end(struct sandbox_core *core, const char *key, void (*done)(void *context),
		   void *context, struct request_error *refusal)
{
	if (!has_fault("turns last"))
		return real_turn_end(core, key, done, context, refusal);
	done(context);
	return true;
}

int wrap_avp_start_probe(const struct avp_bundle *bundle, const struct avp_request *request,
			 const struct avp_probe_options *trial, struct avp_call **ret_call,
			 struct avp_error *error)
{
	if (has_fault("revives workspaces"))
		mkdir(strchr(request->settings[0], '=') + 1, 0700);
	return real_avp_start_probe(bundle, request, trial, ret_call, error);
}

struct outbox_contents wrap_outbox_collect(const char *workspace, struct outbox_quota allowance)
{
	char outbox[4096], target[4096] = "";
	snprintf(outbox, sizeof(outbox), "%s/" OUTBOX_NAME, workspace);
	if (has_fault("follows the outbox") && readlink(outbox, target, sizeof(target) - 1) > 0 &&
	    unlink(outbox) == 0)
		rename(target, outbox);
	return real_outbox_collect(workspace, allowance);
}
