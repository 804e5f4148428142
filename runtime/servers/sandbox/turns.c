/* Beginning, finding and ending turns. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/launch/core/system.h"
#include "runtime/servers/sandbox/core.h"
#include "runtime/servers/sandbox/keys.h"

static uint64_t get_time_ms(void)
{
	return avp_get_time_ns() / 1000000;
}

static bool check_key(const char *key, struct request_error *request_error)
{
	return key_is_well_formed(key) || REJECT(request_error, REQUEST_ERROR_MALFORMED_KEY,
						 "a turn's key is 32 lower-case hex digits");
}

static bool check_owner(const char *owner, struct request_error *request_error)
{
	return (*owner && strlen(owner) <= OWNER_LIMIT) ||
	       REJECT(request_error, REQUEST_ERROR_BAD_REQUEST,
		      "`owner` must be 1 to %d bytes long", OWNER_LIMIT);
}

static struct turn *find_open_turn(const struct sandbox_core *core, const char *key)
{
	struct turn *turn;
	TAILQ_FOREACH(turn, &core->turns, in_core)
		if (!is_ending(turn->stop) && strcmp(turn->key, key) == 0)
			return turn;
	return nullptr;
}

void turn_free(struct turn *turn)
{
	struct sandbox_core *core = turn->core;
	disk_close_account(turn);
	TAILQ_REMOVE(&core->turns, turn, in_core);
	core->turn_count--;
	if (turn->expiry)
		event_free(turn->expiry);
	if (turn->next_step)
		event_free(turn->next_step);
	json_decref(turn->interrupted_names);
	free(turn->workspace);
	free(turn);
}

static void expire_turn(evutil_socket_t, short, void *turn)
{
	turn_stop(turn, STOP_TURN_TIME);
}

/* `prepare` sets up the workspace from `argument`, or returns false with errno set. */
static struct turn *add_turn(struct sandbox_core *core, const char *owner,
			     bool (*prepare)(struct turn *turn, const char *argument),
			     const char *argument, struct request_error *request_error)
{
	if (!check_owner(owner, request_error))
		return nullptr;
	if (core->closing)
		return REJECT(request_error, REQUEST_ERROR_BUSY, "the server is stopping");
	if (core->turn_count >= GET_LIMIT(core, TURNS))
		return REJECT(request_error, REQUEST_ERROR_BUSY,
			      "%zu turns are open, which is the limit `turns`", core->turn_count);
	struct turn *turn = calloc(1, sizeof(*turn));
	if (!turn)
		return REJECT(request_error, REQUEST_ERROR_SYSTEM, "cannot begin a turn: %m");
	turn->core = core;
	snprintf(turn->owner, sizeof(turn->owner), "%s", owner);
	TAILQ_INIT(&turn->calls);
	TAILQ_INSERT_HEAD(&core->turns, turn, in_core);
	core->turn_count++;

	turn->expiry = evtimer_new(core->options.loop, expire_turn, turn);
	turn->next_step = evtimer_new(core->options.loop, turn_advance, turn);
	if (turn->expiry && turn->next_step && prepare(turn, argument))
		return turn;
	(void)REJECT(request_error, REQUEST_ERROR_SYSTEM, "cannot prepare a workspace: %m");
	turn_free(turn);
	return nullptr;
}

/* The directory's name is random. Landlock does not restrict stat(), so a path derived from `key`
 * would let other turns test which files exist. */
static bool create_workspace(struct turn *turn, const char *key)
{
	char name[KEY_LENGTH + 1];
	uint64_t lifetime_ms = GET_LIMIT(turn->core, TURN_TIME);
	struct timeval lifetime = { (time_t)(lifetime_ms / 1000),
				    (suseconds_t)(lifetime_ms % 1000 * 1000) };
	snprintf(turn->key, sizeof(turn->key), "%s", key);
	turn->expires_at_ms = get_time_ms() + lifetime_ms;
	return evtimer_add(turn->expiry, &lifetime) == 0 && key_generate(name) &&
	       asprintf(&turn->workspace, "%s/%s", turn->core->root, name) >= 0 &&
	       mkdir(turn->workspace, 0700) == 0;
}

static bool adopt_workspace(struct turn *turn, const char *directory)
{
	turn->adopted = true;
	turn->workspace = realpath(directory, nullptr);
	return turn->workspace;
}

struct turn *turn_adopt(struct sandbox_core *core, const char *directory, const char *owner,
			struct request_error *request_error)
{
	return add_turn(core, owner, adopt_workspace, directory, request_error);
}

struct turn *turn_begin_unnamed(struct sandbox_core *core, const char *owner,
				struct request_error *request_error)
{
	struct turn *turn = add_turn(core, owner, create_workspace, "", request_error);
	if (turn)
		turn->ends_with_call = true;
	return turn;
}

struct turn *turn_find(struct sandbox_core *core, const char *key, const char *owner,
		       struct request_error *request_error)
{
	if (!check_key(key, request_error) || !check_owner(owner, request_error))
		return nullptr;
	struct turn *turn = find_open_turn(core, key);
	if (!turn && ended_keys_contain(core->ended_keys, key))
		return REJECT(request_error, REQUEST_ERROR_TURN_ENDED, "this turn has ended");
	if (!turn)
		return REJECT(request_error, REQUEST_ERROR_UNKNOWN_TURN,
			      "no turn with this key is open");
	if (strcmp(turn->owner, owner) != 0)
		return REJECT(request_error, REQUEST_ERROR_OTHER_OWNER,
			      "this turn belongs to another owner");
	return turn;
}

struct turn *turn_begin(struct sandbox_core *core, const char *key, const char *owner,
			struct request_error *request_error)
{
	struct turn *turn = turn_find(core, key, owner, request_error);
	if (turn || request_error->code != REQUEST_ERROR_UNKNOWN_TURN)
		return turn;
	return add_turn(core, owner, create_workspace, key, request_error);
}

json_t *turn_describe(const struct turn *turn)
{
	uint64_t now = get_time_ms();
	return json_pack("{ss sI}", "workspace", turn->workspace, "expires_in_ms",
			 (json_int_t)(turn->expires_at_ms > now ? turn->expires_at_ms - now : 0));
}

void turn_stop(struct turn *turn, enum stop_reason stop)
{
	if (is_ending(turn->stop) || (turn->stop && !is_ending(stop)))
		return;
	turn->stop = stop;
	if (is_ending(stop) && *turn->key)
		ended_keys_add(turn->core->ended_keys, turn->key);
	struct call *call;
	TAILQ_FOREACH(call, &turn->calls, in_turn)
		call_stop(call, stop);
	turn_wake(turn);
}

bool turn_end(struct sandbox_core *core, const char *key, void (*done)(void *context),
	      void *context, struct request_error *request_error)
{
	if (!check_key(key, request_error))
		return false;
	struct turn *turn = find_open_turn(core, key);
	if (turn) {
		turn->on_removed = done;
		turn->on_removed_context = context;
		turn_stop(turn, STOP_TURN_ENDED);
		return true;
	}
	/* The request to begin this turn may still be in transit. */
	ended_keys_add(core->ended_keys, key);
	done(context);
	return true;
}
