/* The limits of a whole container. */
#include "compiler/resolve/deployment/builder.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define FOR_ALL_ROLES(amount) { amount, amount, amount, amount }
#define IN_SANDBOX(amount) { [ROLE_SANDBOX] = (amount) }
#define IN_EGRESS(amount) { [ROLE_EGRESS] = (amount), [ROLE_RELAY] = (amount) }
/* A placeholder: complete_capacities() computes the value from the scratch size. */
#define SCRATCH_FRACTION 1

/* A limit applies to a role only if its default is nonzero. */
static const uint64_t defaults[CAPACITY_COUNT][ROLE_COUNT] = {
	[CAPACITY_MEMORY] = { 1024 * MIB, 2048 * MIB, 512 * MIB, 128 * MIB },
	[CAPACITY_CPUS] = FOR_ALL_ROLES(2000),
	[CAPACITY_PIDS] = { 256, 512, 128, 32 },
	[CAPACITY_SCRATCH] = { 64 * MIB, 256 * MIB, 64 * MIB, MIB },
	[CAPACITY_LOGS] = FOR_ALL_ROLES(30 * MIB),
	[CAPACITY_READY_TIME] = FOR_ALL_ROLES(60000),
	[CAPACITY_TURN_DISK] = IN_SANDBOX(SCRATCH_FRACTION),
	[CAPACITY_USER_DISK] = IN_SANDBOX(SCRATCH_FRACTION),
	[CAPACITY_TURN_TIME] = IN_SANDBOX(600000),
	[CAPACITY_TURNS] = IN_SANDBOX(1024),
	[CAPACITY_CALLS] = IN_SANDBOX(64),
	[CAPACITY_QUEUED_CALLS] = IN_SANDBOX(128),
	[CAPACITY_OUTBOX_FILE_SIZE] = IN_SANDBOX(4 * MIB),
	[CAPACITY_OUTBOX_TURN_SIZE] = IN_SANDBOX(16 * MIB),
	[CAPACITY_OUTBOX_CALL_FILES] = IN_SANDBOX(4),
	[CAPACITY_OUTBOX_TURN_FILES] = IN_SANDBOX(8),
	[CAPACITY_READ_LINES] = IN_SANDBOX(400),
	[CAPACITY_MAX_READ_LINES] = IN_SANDBOX(2000),
	[CAPACITY_GLOB_MATCHES] = IN_SANDBOX(200),
	[CAPACITY_MAX_GLOB_MATCHES] = IN_SANDBOX(2000),
	[CAPACITY_LIST_ENTRIES] = IN_SANDBOX(500),
	[CAPACITY_GREP_HITS] = IN_SANDBOX(100),
	[CAPACITY_MAX_GREP_HITS] = IN_SANDBOX(1000),
	[CAPACITY_CONNECTIONS] = { 0, 256, 1024, 1024 },
	[CAPACITY_CONNECT_TIME] = IN_EGRESS(15000),
	/* An egress waits as long as the model SDKs do. A relay only starts keep-alive probes. */
	[CAPACITY_IDLE_TIME] = { 0, 60000, 600000, 60000 },
	[CAPACITY_HEAD_SIZE] = { 0, 16 * KIB, 64 * KIB, 64 * KIB },
	[CAPACITY_BODY_SIZE] = { 0, 2 * MIB, 32 * MIB, 32 * MIB },
};

/* Below these the engine refuses the container, or nothing could start in it. */
static const uint64_t minimums[CAPACITY_COUNT] = {
	[CAPACITY_MEMORY] = 6 * MIB,   [CAPACITY_CPUS] = 10,	  [CAPACITY_PIDS] = 8,
	[CAPACITY_SCRATCH] = 64 * KIB, [CAPACITY_LOGS] = 3 * KIB,
};

uint64_t get_default_capacity(enum role role, enum capacity capacity)
{
	return defaults[capacity][role];
}

bool read_capacity(struct container_builder *builder, struct scope *scope, const struct node *limit)
{
	const struct keyword *keyword = find_keyword(&capacity_keywords, limit->text);
	if (!keyword && find_keyword(&limit_keywords, limit->text))
		return false;
	const struct node *value = expand_one(scope, limit->parts.items[0]);
	if (!keyword) {
		struct diagnostic *error = ERROR(scope->resolver, "unknown-word", limit->at,
						 "`%s` is not a valid limit", limit->text);
		FOR_EACH(known, &capacity_keywords)
			diagnostic_suggest_name(error, limit->text, known->name);
		FOR_EACH(known, &limit_keywords)
			diagnostic_suggest_name(error, limit->text, known->name);
	}
	if (!keyword || !value ||
	    !mark_assigned(
		    builder,
		    arena_format(builder->deployment_builder->arena, "limit %s", keyword->name),
		    limit->at))
		return true;

	enum capacity capacity = (enum capacity)(keyword - capacity_keywords.items);
	uint64_t amount = 0, minimum = minimums[capacity] ? minimums[capacity] : 1;
	if (!defaults[capacity][builder->container.role])
		ERROR(scope->resolver, "misplaced", limit->at, "%s has no limit `%s`",
		      role_nouns[builder->container.role], keyword->name);
	else if (capacity <= CAPACITY_PIDS && is_word(value, "none"))
		amount = 0;
	else if (read_quantity(scope, value, keyword->value, &amount) && amount < minimum)
		ERROR(scope->resolver, "out-of-range", value->at, "`%s` must be at least %s",
		      keyword->name,
		      format_quantity(builder->deployment_builder->arena, keyword->value, minimum));
	builder->container.capacities[capacity] = (struct amount){ amount, limit->at };
	return true;
}

static void require_at_most(struct container_builder *builder, enum capacity lower,
			    enum capacity upper)
{
	const struct amount *amounts = builder->container.capacities;
	struct arena *arena = builder->deployment_builder->arena;
	if (amounts[lower].value <= amounts[upper].value)
		return;
	struct diagnostic *error = ERROR(
		builder->deployment_builder->resolver, "out-of-range",
		amounts[lower].at.lo ? amounts[lower].at : amounts[upper].at,
		"`%s` (%s) is larger than `%s` (%s)", capacity_keywords.items[lower].name,
		format_quantity(arena, capacity_keywords.items[lower].value, amounts[lower].value),
		capacity_keywords.items[upper].name,
		format_quantity(arena, capacity_keywords.items[upper].value, amounts[upper].value));
	if (amounts[lower].at.lo)
		diagnostic_add_note(error, amounts[upper].at, "set here");
}

/* If the policy sets only one of the two limits, adjusts the other's default so that `lower` <=
 * `upper`. */
static void reconcile_limits(struct container_builder *builder, enum capacity lower,
			     enum capacity upper)
{
	struct amount *amounts = builder->container.capacities;
	if (amounts[lower].value > amounts[upper].value && !amounts[upper].at.lo)
		amounts[upper].value = amounts[lower].value;
	if (amounts[lower].value > amounts[upper].value && !amounts[lower].at.lo)
		amounts[lower].value = amounts[upper].value;
	require_at_most(builder, lower, upper);
}

void complete_capacities(struct container_builder *builder)
{
	struct amount *amounts = builder->container.capacities;
	for (enum capacity capacity = 0; capacity < CAPACITY_COUNT; capacity++)
		if (!amounts[capacity].at.lo)
			amounts[capacity].value = defaults[capacity][builder->container.role];
	if (builder->container.role != ROLE_SANDBOX)
		return;
	if (!amounts[CAPACITY_TURN_DISK].at.lo)
		amounts[CAPACITY_TURN_DISK].value = amounts[CAPACITY_SCRATCH].value / 4;
	if (!amounts[CAPACITY_USER_DISK].at.lo)
		amounts[CAPACITY_USER_DISK].value = amounts[CAPACITY_SCRATCH].value / 2;
	require_at_most(builder, CAPACITY_TURN_DISK, CAPACITY_USER_DISK);
	require_at_most(builder, CAPACITY_USER_DISK, CAPACITY_SCRATCH);
	reconcile_limits(builder, CAPACITY_CALLS, CAPACITY_CONNECTIONS);
	reconcile_limits(builder, CAPACITY_READ_LINES, CAPACITY_MAX_READ_LINES);
	reconcile_limits(builder, CAPACITY_GLOB_MATCHES, CAPACITY_MAX_GLOB_MATCHES);
	reconcile_limits(builder, CAPACITY_GREP_HITS, CAPACITY_MAX_GREP_HITS);
}
