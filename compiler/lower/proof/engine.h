/* Runs a query on BuDDy within fixed limits on memory and steps. The engine owns the global node
 * table. Nodes are not reference-counted: when the table is full, the attempt is aborted with
 * longjmp() and the query is retried on an empty table, in each variable order and then on a larger
 * table. */
#pragma once

#include <bdd.h>

#include "base/map.h"
#include "compiler/lower/proof/proof.h"

constexpr int VERDICT_BITS = 32;
constexpr int INPUT_BITS = 8 * sizeof(struct seccomp_data);
constexpr int VARIABLE_COUNT = INPUT_BITS + VERDICT_BITS;

/* For each order, some conditions need few nodes in it and too many in the others. */
enum variable_order {
	/* One argument after another. Suits sets and ranges on several arguments. */
	ORDER_BY_ARGUMENT,
	/* The same bit of every argument side by side. Suits flags that go together. */
	ORDER_BY_BIT,
	/* Suits a later argument that selects which flags of an earlier one count. */
	ORDER_LAST_ARGUMENT_FIRST,
};

constexpr int ORDER_COUNT = ORDER_LAST_ARGUMENT_FIRST + 1;

/* Diagrams that most queries need. They are valid as long as the node table; 0 is "not built
 * yet". */
struct common_diagrams {
	struct {
		uint32_t value;
		BDD diagram;
	} verdicts[61];
	BDD permitting, failing;
};

/* Diagrams keyed by their inputs, since the filters of one policy have much in common. They are
 * valid for one node table and one variable order, and may be evicted between queries. */
struct diagram_cache {
	struct arena arena;
	struct map comparisons, by_key;
	size_t size; /* of the keys, in bytes */
};

constexpr int CACHE_SIZE_LIMIT = 512 * 1024;

struct proof_context {
	struct arena arena; /* freed when the attempt ends, however it ends */
	enum variable_order order;
	struct common_diagrams *common;
	struct diagram_cache *cache;
	/* The number of parts of the query that are decided. The next attempt resumes there. */
	size_t completed_parts;
};

/* May be aborted at any call into BuDDy or engine_count_steps(), so it must own nothing outside
 * `context->arena`. */
typedef enum proof_result query_function(struct proof_context *context, void *query);

enum proof_result engine_decide(query_function *decide, void *query);
/* Counts work done outside BuDDy, in steps of about the cost of one node. */
void engine_count_steps(size_t steps);

/* Every input of a diagram other than the node table and the variable order. */
struct diagram_key {
	enum {
		DIAGRAM_KEY_BRANCH,
		DIAGRAM_KEY_CALLS
	} kind;
	uint32_t parts[6];
};

/* Returns nullptr if `key` is not cached. */
const BDD *engine_find_cached(const struct diagram_key *key);
/* Caches `diagram` unless the cache is full, and returns it. */
BDD engine_add_cached(const struct diagram_key *key, BDD diagram);
