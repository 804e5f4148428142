/* A node becomes a search tree of `>=` tests over its segments. Equal tests are one test. */
#include "compiler/lower/seccomp/dispatch.h"

/* More segments than this are first halved by weight; the best tree takes quadratic time.
 */
constexpr int BEST_TREE_LIMIT = 48;

struct dispatcher {
	struct decision_graph *graph;
	const uint32_t *number_weights;
	struct tradeoff tradeoff;
	struct map tests;
};

/* A node that is being turned into tests, after all the nodes that it leads to. */
struct search {
	struct dispatcher *dispatcher;
	const struct decision *node;
	struct operand operand;
};

static struct test *intern_test(struct dispatcher *dispatcher, const struct test *test)
{
	struct arena *arena = dispatcher->graph->arena;
	void **slot = map_get_slot(arena, &dispatcher->tests, &test->operand,
				   sizeof(*test) - offsetof(struct test, operand));
	if (!*slot)
		*slot = arena_copy(arena, test, sizeof(*test));
	return *slot;
}

static struct test *build_jump(const struct search *search, uint32_t code, uint64_t k,
			       struct test *yes, struct test *no)
{
	struct test test = {
		.operand = search->operand, .code = code, .k = (uint32_t)k, .yes = yes, .no = no
	};
	return intern_test(search->dispatcher, &test);
}

static struct test *get_branch_target(const struct search *search, size_t branch)
{
	return search->node->branches[branch].then->test;
}

static struct test *build_segment_tests(const struct search *search, const struct segment *segment)
{
	struct test *default_target = get_branch_target(search, segment->default_branch);
	if (segment->bits) {
		size_t other = segment->default_branch == segment->start ? segment->start + 1
									 : segment->start;
		return build_jump(search, BPF_JSET, segment->bits, get_branch_target(search, other),
				  default_target);
	}
	/* The list is built backwards, so values that lead to further tests are compared first. */
	struct test *list = default_target;
	for (int has_more_tests = 0; has_more_tests <= 1; has_more_tests++) {
		for (size_t i = segment->end; i-- > segment->start;) {
			struct test *then = get_branch_target(search, i);
			if (then != default_target && (then->code != BPF_RET) == has_more_tests)
				list = build_jump(search, BPF_JEQ, search->node->branches[i].first,
						  then, list);
		}
	}
	return list;
}

static struct test *build_split(const struct search *search, const struct segment *boundary,
				struct test *below, struct test *above)
{
	return build_jump(search, BPF_JGE, search->node->branches[boundary->start].first, above,
			  below);
}

/* For segments `first` to `last`, where the upper part of their best tree begins. */
struct cuts {
	uint8_t at[BEST_TREE_LIMIT][BEST_TREE_LIMIT];
};

/* Knuth's optimal search tree: the best cut lies between those of the two shorter spans. */
static void find_best_cuts(const struct segment *segments, size_t count, struct cuts *cuts)
{
	uint64_t costs[BEST_TREE_LIMIT][BEST_TREE_LIMIT];
	for (size_t first = count; first-- > 0;) {
		uint64_t weight = segments[first].weight;
		costs[first][first] = 0;
		for (size_t last = first + 1; last < count; last++) {
			size_t low = last == first + 1 ? last : cuts->at[first][last - 1];
			size_t high = last == first + 1 ? last : cuts->at[first + 1][last];
			size_t best = low;
			for (size_t cut = low + 1; cut <= high; cut++)
				if (costs[first][cut - 1] + costs[cut][last] <
				    costs[first][best - 1] + costs[best][last])
					best = cut;
			weight += segments[last].weight;
			costs[first][last] = weight + costs[first][best - 1] + costs[best][last];
			cuts->at[first][last] = (uint8_t)best;
		}
	}
}

static struct test *build_tree_from_cuts(const struct search *search,
					 const struct segment *segments, const struct cuts *cuts,
					 size_t first, size_t last)
{
	if (first == last)
		return build_segment_tests(search, &segments[first]);
	size_t cut = cuts->at[first][last];
	return build_split(search, &segments[cut],
			   build_tree_from_cuts(search, segments, cuts, first, cut - 1),
			   build_tree_from_cuts(search, segments, cuts, cut, last));
}

static size_t find_weighted_median(const struct segment *segments, size_t count)
{
	size_t low = 1, high = count - 1;
	uint64_t below = segments[0].weight, above = segments[high].weight;
	while (low < high) {
		if (below < above)
			below += segments[low++].weight;
		else
			above += segments[--high].weight;
	}
	return low;
}

static struct test *build_search_tree(const struct search *search, const struct segment *segments,
				      size_t count)
{
	if (count <= 1)
		return build_segment_tests(search, segments);
	if (count > BEST_TREE_LIMIT) {
		size_t cut = find_weighted_median(segments, count);
		return build_split(search, &segments[cut], build_search_tree(search, segments, cut),
				   build_search_tree(search, segments + cut, count - cut));
	}
	struct cuts cuts = { 0 };
	find_best_cuts(segments, count, &cuts);
	return build_tree_from_cuts(search, segments, &cuts, 0, count - 1);
}

/* Nothing is known about arguments, so each of their ranges counts the same. */
static const uint32_t *get_branch_weights(const struct dispatcher *dispatcher,
					  const struct decision *node)
{
	if (node->operand.offset == offsetof(struct seccomp_data, nr))
		return dispatcher->number_weights;
	uint32_t *weights = NEW_ARRAY(dispatcher->graph->arena, uint32_t, node->count);
	for (size_t i = 0; i < node->count; i++)
		weights[i] = 1;
	return weights;
}

/* Not inlined, so that its tables stay out of the frames of the deep recursion below. */
[[gnu::noinline]] static struct test *build_branch_tests(struct dispatcher *dispatcher,
							 const struct decision *node)
{
	size_t count;
	const struct segment *segments =
		segments_choose(dispatcher->graph->arena, node,
				get_branch_weights(dispatcher, node), dispatcher->tradeoff, &count);
	struct search search = { dispatcher, node, node->operand };
	if (count == 1 && segments->bits)
		search.operand.mask = UINT32_MAX;
	return build_search_tree(&search, segments, count);
}

static void lower_node(struct dispatcher *dispatcher, struct decision *node)
{
	if (node->visit == dispatcher->graph->visits)
		return;
	node->visit = dispatcher->graph->visits;
	for (size_t i = 0; i < node->count; i++)
		lower_node(dispatcher, node->branches[i].then);
	if (node->count)
		node->test = build_branch_tests(dispatcher, node);
	else
		node->test = NEW(dispatcher->graph->arena, struct test, .code = BPF_RET,
				 .k = (uint32_t)node->outcome);
}

struct test *build_dispatch_tree(struct decision_graph *graph, struct decision *root,
				 const uint32_t *number_weights, struct tradeoff tradeoff)
{
	graph->visits++;
	lower_node(&(struct dispatcher){ graph, number_weights, tradeoff, { 0 } }, root);
	return root->test;
}
