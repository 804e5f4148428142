/* Runs a target on a sample of its seeds, or on the files that are named, as a cmocka program. */
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

enum {
	SAMPLE_SIZE = 60
};

static struct seeds named_inputs;

static void holds_its_properties(void **)
{
	struct seeds seeds = { 0 };
	assert_int_equal(chdir(create_scratch_directory()), 0);
	fuzz_target.set_up(&seeds);
	assert_int_not_equal(seeds.count, 0);

	const struct seeds *inputs = named_inputs.count ? &named_inputs : &seeds;
	size_t step = named_inputs.count ? 1 : 1 + (seeds.count - 1) / SAMPLE_SIZE;
	for (size_t i = 0; i < inputs->count; i += step) {
		struct arena arena = { 0 };
		struct buffer input = { .arena = &arena };
		buffer_add(&input, inputs->items[i].bytes, inputs->items[i].size);
		fuzz_target.try_input(&input);
		arena_free(&arena);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		size_t size;
		const char *bytes = read_file(argv[i], &size);
		add_seed(&named_inputs, bytes, size);
	}
	const struct CMUnitTest tests[] = { cmocka_unit_test(holds_its_properties) };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
