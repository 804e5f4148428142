/* Runs a target under libFuzzer, in the working directory. Time is processor time, so a run does
 * the same work on a busy machine. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>

#include "base/files.h"
#include "tests/fuzz/fuzz.h"

/* For one input: a second's work, slowed by the instrumentation. */
enum {
	HANG_SECONDS = 60
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
int write_coverage(void) __asm__("__llvm_profile_write_file");

static struct seeds seeds;
static long duration_seconds;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	const char *seconds = getenv("FUZZ_SECONDS");
	duration_seconds = seconds ? strtol(seconds, nullptr, 10) : 0;
	setenv("CMOCKA_TEST_ABORT", "1", true);
	signal(SIGPROF, (void (*)(int))abort);

	fuzz_target.set_up(&seeds);
	mkdir("seeds", 0755);
	for (size_t i = 0; i < seeds.count; i++)
		assert_int_equal(file_create(FORMAT("seeds/%zu", i), seeds.items[i].bytes,
					     seeds.items[i].size, 0644),
				 0);
	return 0;
}

static void stop_when_time_is_up(void)
{
	if (!duration_seconds || clock() / CLOCKS_PER_SEC < duration_seconds)
		return;
	fprintf(stderr, "stat::processor_seconds: %ld\n", clock() / CLOCKS_PER_SEC);
	duration_seconds = 0;
	write_coverage();
	/* libFuzzer then prints its counts and exits. */
	raise(SIGUSR1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = HANG_SECONDS }, nullptr);
	struct arena arena = { 0 };
	struct buffer input = { &arena, arena_copy_substring(&arena, (const char *)bytes, size),
				size, size + 1 };
	fuzz_target.try_input(&input);
	arena_free(&arena);
	stop_when_time_is_up();
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
	struct random random = { seed };
	if (random_below(&random, 3) == 0)
		return LLVMFuzzerMutate(bytes, size, room);
	struct arena arena = { 0 };
	struct buffer input = { .arena = &arena };
	buffer_add(&input, bytes, size);
	(fuzz_target.mutate ? fuzz_target.mutate : mutate_text)(&input, &seeds, &random);
	if (input.size && input.size <= room)
		memcpy(bytes, input.bytes, size = input.size);
	arena_free(&arena);
	return size;
}
