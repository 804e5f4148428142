/* Jumps only go forward, so the filter is emitted backwards: a test's successors have indexes
 * before the test is emitted. Indexes count from the end, starting at 1; 0 means "not emitted". */
#include "compiler/lower/seccomp/layout.h"

struct layout {
	struct arena *arena;
	LIST(struct sock_filter) backwards;
};

static enum entry_point select_entry_point(const struct test *from, const struct test *to)
{
	if (to->code == BPF_RET)
		return ENTER_AT_JUMP;
	if (!operand_covers(from->operand, to->operand))
		return ENTER_AT_LOAD;
	return from->operand.mask == to->operand.mask ? ENTER_AT_JUMP : ENTER_AT_MASK;
}

/* A test gets a load or a mask instruction only if some predecessor needs one. */
static void mark_entry_points(struct test *test, enum entry_point used)
{
	if (used > test->earliest)
		test->earliest = used;
	if (test->is_reached || test->code == BPF_RET)
		return;
	test->is_reached = true;
	mark_entry_points(test->yes, select_entry_point(test, test->yes));
	mark_entry_points(test->no, select_entry_point(test, test->no));
}

static size_t emit_instruction(struct layout *layout, uint32_t code, size_t k, size_t yes,
			       size_t no)
{
	PUSH(layout->arena, &layout->backwards,
	     { (uint16_t)code, (uint8_t)yes, (uint8_t)no, (uint32_t)k });
	return layout->backwards.count;
}

/* Returns the jump offset from the next emitted instruction to `index`. */
static size_t get_jump_offset(const struct layout *layout, size_t index)
{
	return layout->backwards.count - index;
}

/* A conditional jump skips at most 255 instructions. A return beyond that is duplicated, and any
 * other target gets a trampoline. Later jumps reuse these while they are in range. */
static void ensure_in_range(struct layout *layout, const struct test *target, struct entry *entry)
{
	if (entry->nearest && get_jump_offset(layout, entry->nearest) <= UINT8_MAX)
		return;
	if (target->code == BPF_RET)
		entry->nearest = emit_instruction(layout, BPF_RET | BPF_K, target->k, 0, 0);
	else
		entry->nearest = emit_instruction(layout, BPF_JMP | BPF_JA,
						  get_jump_offset(layout, entry->index), 0, 0);
}

static struct entry create_entry(size_t index)
{
	return (struct entry){ index, index };
}

static void emit_test(struct layout *layout, struct test *test)
{
	if (test->code == BPF_RET || test->entries[ENTER_AT_JUMP].index)
		return;
	emit_test(layout, test->yes);
	emit_test(layout, test->no);

	struct entry *yes = &test->yes->entries[select_entry_point(test, test->yes)];
	struct entry *no = &test->no->entries[select_entry_point(test, test->no)];
	ensure_in_range(layout, test->yes, yes);
	ensure_in_range(layout, test->no, no);
	/* A trampoline for `no` may have pushed `yes` out of range. */
	ensure_in_range(layout, test->yes, yes);
	test->entries[ENTER_AT_JUMP] = create_entry(emit_instruction(
		layout, BPF_JMP | test->code | BPF_K, test->k,
		get_jump_offset(layout, yes->nearest), get_jump_offset(layout, no->nearest)));

	if (test->earliest >= ENTER_AT_MASK && test->operand.mask != UINT32_MAX)
		test->entries[ENTER_AT_MASK] = create_entry(emit_instruction(
			layout, BPF_ALU | BPF_AND | BPF_K, test->operand.mask, 0, 0));
	if (test->earliest == ENTER_AT_LOAD)
		test->entries[ENTER_AT_LOAD] = create_entry(emit_instruction(
			layout, BPF_LD | BPF_W | BPF_ABS, test->operand.offset, 0, 0));
}

struct filter filter_lay_out(struct arena *arena, struct test *root)
{
	struct layout layout = { .arena = arena };
	mark_entry_points(root, ENTER_AT_LOAD);
	emit_test(&layout, root);

	size_t count = layout.backwards.count;
	struct sock_filter *items = NEW_ARRAY(arena, struct sock_filter, count);
	for (size_t i = 0; i < count; i++)
		items[i] = layout.backwards.items[count - 1 - i];
	return (struct filter){ items, count };
}
