/* The sandbox's core in another program, with no HTTP, working in a directory that is not its own.
 */
#include <fcntl.h>
#include <unistd.h>

#include "runtime/servers/sandbox/sandbox.h"
#include "tests/support/sandbox.h"

static void store_result(void *slot, json_t *result)
{
	*(json_t **)slot = retain_json(result);
}

static json_t *run_call(struct event_base *loop, struct turn *turn, const char *tool, json_t *input)
{
	json_t *result = nullptr;
	struct request_error refusal;
	assert_non_null(call_submit(
		turn, &(struct call_request){ tool, input, store_result, .context = &result },
		&refusal));
	while (!result)
		event_base_loop(loop, EVLOOP_ONCE);
	return result;
}

static void an_adopted_directory_is_never_emptied(void **)
{
	build_sandbox_command((struct sandbox_config){
		.statements = "outbox csv; limit turn_disk 64KiB, turn_time 1ms" });
	const char *directory = FORMAT("%s/project", get_sandbox_scratch());
	assert_status(RUN("mkdir", directory), 0);
	struct avp_error error;
	struct avp_bundle *bundle;
	assert_int_equal(avp_bundle_open(get_sandbox_bundle(), &bundle, &error), 0);
	struct sandbox_options options = { event_base_new(), bundle, get_sandbox_scratch(),
					   .log_fd = open("/dev/null", O_WRONLY | O_CLOEXEC) };
	struct sandbox_core *core;
	if (sandbox_open(&options, &core, &error) < 0)
		fail_msg("%s", error.message);

	struct request_error refusal;
	struct turn *turn = turn_adopt(core, directory, "owner", &refusal);
	assert_non_null(turn);
	json_t *result = run_call(options.loop, turn, "bash",
				  JSON("{s[s]}", "arguments",
				       "mkdir outbox && echo a >outbox/a.csv && for f in a b c; do "
				       "head -c 60K /dev/zero >$f; done; sleep 0.3"));
	assert_member(result, "exit_code", "0");
	assert_member(result, "files", "[]");
	assert_member(run_call(options.loop, turn, "glob", JSON("{ss}", "pattern", "**")), "stdout",
		      "a\nb\nc\noutbox/\noutbox/a.csv\n");
	assert_null(turn_adopt(core, "/nothing", "owner", &refusal));
	assert_contains(refusal.error.message, "No such file");

	sandbox_close(core);
	assert_int_equal(count_entries(directory), 4);
	event_base_free(options.loop);
	avp_bundle_close(bundle);
	close(options.log_fd);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], BUILT_IN_OPTION) == 0)
		sandbox_run_built_in(argc, argv);
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		an_adopted_directory_is_never_emptied) };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
