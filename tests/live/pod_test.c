/* avp-pod, and the archives that `avpc secrets` makes for it. */
#include <errno.h>
#include <unistd.h>

#include "base/files.h"
#include "compiler/emit/kubernetes/packing.h"
#include "tests/support/test.h"

static struct run_result run_shell(const char *directory, const char *script)
{
	return RUN_WITH(((struct run_options){ .directory = directory, .unprivileged = true }),
			"sh", "-ec", script, get_program_path("avp-pod"));
}

static int pack_directory(const char *directory, const char *name, struct buffer *ret_archive)
{
	*ret_archive = (struct buffer){ .arena = get_test_arena() };
	int result = pack_path(&(struct system_error){ .arena = get_test_arena() },
			       FORMAT("%s/%s", directory, name), ret_archive);
	assert_int_equal(file_create(FORMAT("%s/archive", directory),
				     buffer_get_string(ret_archive), ret_archive->size, 0644),
			 0);
	return result;
}

#define UNPACK "mkdir -p pod; $0 prepare $PWD/pod --unpack a=$PWD/archive; "

static void archives_are_complete_and_reproducible(void **)
{
	const char *directory = create_scratch_directory();
	struct buffer first, second;
	assert_status(
		run_shell(directory,
			  "mkdir -p 'in/a b/名' in/empty; echo one >'in/a b/名/f'; : >in/none;"
			  "ln 'in/a b/名/f' in/hard; ln -s /etc/passwd in/link; ln -s in top;"
			  "echo >in/$(printf %0200d 0); install -m 700 /dev/null in/run"),
		0);
	assert_int_equal(pack_directory(directory, "in", &first), 0);
	assert_status(run_shell(directory, "touch -d 2001-01-01 in/none; chmod 600 in/none"), 0);
	assert_int_equal(pack_directory(directory, "top", &second), 0);
	assert_int_equal(first.size, second.size);
	assert_memory_equal(first.bytes, second.bytes, first.size);
	/* Twice, as when the kubelet runs it again. */
	assert_string_equal(run_shell(directory,
				      UNPACK UNPACK "diff -r --no-dereference in pod/a/content;"
						    "cd pod/a/content; stat -c %a run none")
				    .out,
			    "755\n644\n");
}

static void content_unsupported_in_a_secret_is_rejected(void **)
{
	const char *directory = create_scratch_directory();
	struct buffer archive;
	assert_status(run_shell(directory,
				"head -c 900k /dev/urandom >fits; head -c 1100k /dev/urandom >over;"
				"truncate -s 65M sparse; mkdir odd; mkfifo odd/pipe"),
		      0);
	assert_int_equal(pack_directory(directory, "fits", &archive), 0);
	assert_status(run_shell(directory, UNPACK "cmp fits pod/a/content"), 0);
	assert_int_equal(pack_directory(directory, "over", &archive), -EFBIG);
	assert_int_equal(pack_directory(directory, "sparse", &archive), -EFBIG);
	assert_int_equal(pack_directory(directory, "odd", &archive), -EOPNOTSUPP);
	assert_int_equal(pack_directory(directory, "missing", &archive), -ENOENT);
}

static void an_archive_writes_only_in_its_own_directory(void **)
{
	for (const char *const *set_up =
		     ARGUMENTS("tar -czPf archive --transform s,f,../bin/f, f",
			       "tar -czPf archive --transform s,^,$PWD/pod/bin/, f",
			       "ln -s ../bin l; tar -czf archive --transform s,^f,l/f, l f",
			       "tar -cz f | head -c 60 >archive");
	     *set_up; set_up++) {
		const char *directory = create_scratch_directory();
		struct run_result result =
			run_shell(directory, FORMAT("echo >f; %s; " UNPACK, *set_up));
		assert_status(result, 126);
		assert_contains(result.err, "cannot unpack");
		assert_int_equal(access(FORMAT("%s/pod/bin/f", directory), F_OK), -1);
	}
}

static void start_empties_directories_and_follows_no_link(void **)
{
	const char *directory = create_scratch_directory();
	assert_string_equal(
		run_shell(directory, "mkdir -p s/a/b kept; touch s/a/b/f kept/f; ln -s ../kept s/l;"
				     "chmod 0 s/a; $0 start s -- /usr/bin/find s kept")
			.out,
		"s\nkept\nkept/f\n");
	struct run_result result = run_shell(directory, "$0 start missing -- /bin/echo ran");
	assert_status(result, 126);
	assert_string_equal(result.out, "");
	assert_contains(result.err, "cannot empty missing: No such file");
}

static void a_reader_waits_for_the_directory_that_a_writer_makes(void **)
{
	struct run_result result = run_shell(
		create_scratch_directory(),
		"mkdir r w; mkdir -m 2775 top; mkfifo said;"
		"$0 prepare $PWD/r --await top/data 2>said & read line <said; echo $line;"
		"$0 prepare $PWD/w --make top/data; wait $!; stat -c %a top/data;"
		"chmod 700 top/data; $0 prepare $PWD/w --make top/data; stat -c %a top/data");
	assert_string_equal(result.out,
			    "avp-pod: waiting for a volume's writer to make top/data\n755\n700\n");
}

static void invalid_arguments_are_rejected(void **)
{
	for (const char *const *arguments =
		     ARGUMENTS("", "start s", "prepare s", "prepare $PWD/s --host a",
			       "prepare $PWD/s --program", "prepare $PWD/s --other a");
	     *arguments; arguments++)
		assert_status(
			run_shell(create_scratch_directory(), FORMAT("mkdir s; $0 %s", *arguments)),
			126);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(archives_are_complete_and_reproducible),
		cmocka_unit_test(content_unsupported_in_a_secret_is_rejected),
		cmocka_unit_test(an_archive_writes_only_in_its_own_directory),
		cmocka_unit_test(start_empties_directories_and_follows_no_link),
		cmocka_unit_test(a_reader_waits_for_the_directory_that_a_writer_makes),
		cmocka_unit_test(invalid_arguments_are_rejected),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
