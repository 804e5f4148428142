#include "compiler/lower/proof/engine.h"

#include <setjmp.h>

/* Small enough to set up in microseconds, large enough for ordinary profiles. */
constexpr int INITIAL_NODE_COUNT = 8 * 1024;
constexpr int GROWTH_FACTOR = 4;
constexpr int SHARED_NODE_LIMIT = 32 * 1024;
/* A larger table is freed when its query ends. */
constexpr int CACHED_NODE_LIMIT = 128 * 1024;
constexpr int NODE_LIMIT = 2 * 1024 * 1024;
constexpr int NODES_PER_CACHE_ENTRY = 16;
/* The step limit for one part of a query on one table. */
constexpr int STEPS_PER_NODE = 4;

/* BuDDy's state is global and its hooks take no context, so this is global too. */
static struct {
	int node_count; /* the size of the table; 0 when there is none */
	struct common_diagrams common;
	struct diagram_cache cache;
	struct proof_context context;
	jmp_buf abort_jump;
	size_t steps, step_limit; /* since the program began */
	size_t completed_parts, steps_at_part_start;
} engine;

size_t proof_get_step_count(void)
{
	return engine.steps;
}

void engine_count_steps(size_t steps)
{
	if (engine.completed_parts != engine.context.completed_parts) {
		engine.completed_parts = engine.context.completed_parts;
		engine.steps_at_part_start = engine.steps;
	}
	engine.steps += steps;
	if (engine.steps > engine.step_limit ||
	    engine.steps - engine.steps_at_part_start > (size_t)engine.node_count * STEPS_PER_NODE)
		longjmp(engine.abort_jump, 1);
}

/*
 * One operation can run for hours without making a new node, and BuDDy has no hook for that. Each
 * of its steps does look a node up, so the linker sends those calls here (--wrap). Unlike a timer,
 * a count gives the same answer on every host.
 */
int real_makenode(unsigned level, int low, int high) __asm__("__real_bdd_makenode");
int counted_makenode(unsigned level, int low, int high) __asm__("__wrap_bdd_makenode");

int counted_makenode(unsigned level, int low, int high)
{
	engine_count_steps(1);
	return real_makenode(level, low, high);
}

static void handle_error(int)
{
	longjmp(engine.abort_jump, 1);
}

static void handle_full_table(int, bddGbcStat *)
{
	longjmp(engine.abort_jump, 1);
}

const BDD *engine_find_cached(const struct diagram_key *key)
{
	return map_find(&engine.cache.by_key, key, sizeof(*key));
}

BDD engine_add_cached(const struct diagram_key *key, BDD diagram)
{
	struct diagram_cache *cache = &engine.cache;
	if (cache->size < CACHE_SIZE_LIMIT) {
		*map_get_slot(&cache->arena, &cache->by_key, key, sizeof(*key)) =
			NEW(&cache->arena, BDD, diagram);
		cache->size += sizeof(*key);
	}
	return diagram;
}

static void clear_cache(void)
{
	arena_free(&engine.cache.arena);
	engine.cache = (struct diagram_cache){ 0 };
}

static void close_table(void)
{
	clear_cache();
	if (bdd_isrunning())
		bdd_done();
	engine.node_count = 0;
	engine.common = (struct common_diagrams){ 0 };
}

void proof_release(void)
{
	close_table();
}

static void open_table(int node_count)
{
	/* bdd_init() can fail, and it restores the default hooks, which print and exit. */
	bdd_error_hook(handle_error);
	bdd_init(node_count, node_count / NODES_PER_CACHE_ENTRY);
	bdd_error_hook(handle_error);
	bdd_gbc_hook(handle_full_table);
	bdd_setvarnum(VARIABLE_COUNT);
	engine.node_count = node_count;
}

/* Returns false if the attempt was aborted. */
static bool run_attempt(int node_count, query_function *decide, void *query,
			enum proof_result *ret_result)
{
	if (setjmp(engine.abort_jump)) {
		arena_free(&engine.context.arena);
		close_table();
		return false;
	}
	if (!engine.node_count)
		open_table(node_count);
	engine.steps_at_part_start = engine.steps;
	*ret_result = decide(&engine.context, query);
	arena_free(&engine.context.arena);
	return true;
}

enum proof_result engine_decide(query_function *decide, void *query)
{
	struct proof_context *context = &engine.context;
	*context = (struct proof_context){ .order = ORDER_BY_ARGUMENT,
					   .common = &engine.common,
					   .cache = &engine.cache };
	engine.step_limit = engine.steps + PROOF_STEP_LIMIT;

	int node_count = engine.node_count ? engine.node_count : INITIAL_NODE_COUNT;
	for (unsigned orders_tried = 0;
	     node_count <= NODE_LIMIT && engine.steps <= engine.step_limit;) {
		bool was_empty = !engine.node_count;
		size_t completed_parts = context->completed_parts;
		enum proof_result result;
		if (run_attempt(node_count, decide, query, &result)) {
			if (node_count > CACHED_NODE_LIMIT)
				close_table();
			else if (context->order != ORDER_BY_ARGUMENT ||
				 engine.cache.size >= CACHE_SIZE_LIMIT)
				clear_cache();
			return result;
		}
		/* Change the order or the size only if this part alone filled an empty table. */
		if (!was_empty || context->completed_parts != completed_parts) {
			orders_tried = 0;
			/* Many queries share the table, and a larger one caches more for the later
			 * ones. */
			node_count *=
				!was_empty && node_count < SHARED_NODE_LIMIT ? GROWTH_FACTOR : 1;
			continue;
		}
		context->order = (context->order + 1) % ORDER_COUNT;
		if (++orders_tried % ORDER_COUNT == 0)
			node_count *= GROWTH_FACTOR;
	}
	return PROOF_TOO_LARGE;
}
