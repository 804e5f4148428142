/* A kill, a failing syscall or a full disk at any step of a command that writes leaves no partial
 * file. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/map.h"
#include "base/strings.h"
#include "runtime/launch/bundle/checksum.h"
#include "tests/support/tracer.h"

#define PROFILES(names) "echo 'avpol 1; use \"std/call\"; " names "' >p;"
#define DEPLOYMENT(containers) \
	"echo 'avpol 1; deployment d { secret made generated; secret given from env \"S\"\n" \
	"secret kept from file \"./kept\"; " containers " }' >p;"
#define CONTAINER(name, rules) "container " name " { image \"i\"; command \"c\"; " rules " };"
#define OLD_DEPLOYMENT \
	DEPLOYMENT(CONTAINER("a", "holds made, given, kept") CONTAINER("old", "holds made"))
#define NEW_DEPLOYMENT \
	DEPLOYMENT(CONTAINER("a", "holds made, given, kept; listen 80") \
			   CONTAINER("new", "holds made"))

/* `set_up` leaves the old files, and the input from which `command` makes the new ones. */
static const struct row {
	const char *name, *set_up, *command[6];
	/* The files that a full disk must leave unchanged. Others may be new, but must be complete.
	 */
	const char *atomic_part;
	const char *rollback; /* a script that regenerates the old out/; or nullptr */
} rows[] = {
	{ "compile",
	  PROFILES("profile p {}; profile old {}") "$0 compile p -o out;" PROFILES(
		  "profile p extends sealed_call {}; profile new {}"),
	  { "compile", "p", "-o", "out" },
	  "",
	  PROFILES("profile p {}; profile old {}") "$0 compile p -o out" },
	{ "compile a deployment",
	  OLD_DEPLOYMENT "$0 compile p -o out;" NEW_DEPLOYMENT,
	  { "compile", "p", "-o", "out" },
	  .atomic_part = "" },
	{ "compile beside the user's .env",
	  OLD_DEPLOYMENT "mkdir out; echo A=1 >out/.env; $0 compile p -o out;" NEW_DEPLOYMENT,
	  { "compile", "p", "-o", "out" },
	  .atomic_part = "" },
	{ "sign",
	  OLD_DEPLOYMENT "$0 compile p -o out; $0 sign --new-key old; $0 sign out --key old;"
			 "$0 sign --new-key new",
	  { "sign", "out", "--key", "new" },
	  .atomic_part = "" },
	/* As root the file is another user's, and must stay so. */
	{ "fmt",
	  PROFILES("profile   p  {}") "chmod 640 p; chown 1:1 p 2>/dev/null || :",
	  { "fmt", "p" },
	  .atomic_part = "" },
	{ "up",
	  OLD_DEPLOYMENT "echo one >kept; S=old $0 up p --no-start; echo two >kept;" NEW_DEPLOYMENT,
	  { "up", "p", "--no-start" },
	  .atomic_part = "/.compiled/" },
};

/* Maps each file's path to a string that changes with its mode, owner or content. */
struct snapshot {
	LIST(const char *) paths;
	struct map states;
};

static struct snapshot taken;

static int record_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)place;
	if (kind != FTW_F)
		return 0;
	char *bytes = malloc((size_t)status->st_size + 1);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_int_equal(read(fd, bytes, (size_t)status->st_size + 1), status->st_size);
	close(fd);
	path = FORMAT("%s", path);
	PUSH(get_test_arena(), &taken.paths, path);
	*map_get_string_slot(get_test_arena(), &taken.states, path) =
		FORMAT("mode %o, owner %u:%u, %ld bytes, sum %x", status->st_mode, status->st_uid,
		       status->st_gid, status->st_size, avp_crc32c(bytes, (size_t)status->st_size));
	free(bytes);
	return 0;
}

static struct snapshot take_snapshot(const char *directory)
{
	taken = (struct snapshot){ 0 };
	assert_int_equal(nftw(directory, record_file, 16, FTW_PHYS), 0);
	return taken;
}

static const char *find_file_state(const struct snapshot *snapshot, const char *path)
{
	const char *state = map_find_string(&snapshot->states, path);
	return state ? state : "missing";
}

struct fixture {
	const struct row *row;
	const char *directory, *pristine;
	const char *argv[8];
	struct run_options options;
	struct snapshot old, new;
};

static void restore_files(const struct fixture *fixture)
{
	assert_status(RUN("sh", "-ec", "find \"$1\" -mindepth 1 -delete; cp -a \"$0\"/. \"$1\"",
			  fixture->pristine, fixture->directory),
		      0);
}

static struct fixture create_fixture(const struct row *row, const char *directory)
{
	static const char *const variables[] = { "S=new", nullptr };
	struct fixture fixture = { row,
				   directory,
				   create_scratch_directory(),
				   { get_program_path("avpc") },
				   .options = { .directory = directory,
						.environment = variables } };
	memcpy(fixture.argv + 1, row->command, sizeof(row->command));
	assert_status(RUN_WITH(fixture.options, "sh", "-ec",
			       FORMAT("%s\ncp -a . \"$1\"", row->set_up), get_program_path("avpc"),
			       fixture.pristine),
		      0);
	fixture.old = take_snapshot(directory);
	assert_status(run_argv(fixture.options, fixture.argv), 0);
	fixture.new = take_snapshot(directory);
	return fixture;
}

enum allowed_states {
	OLD = 1,
	NEW = 2,
	TEMPORARY_FILES = 4,
};

/* Asserts that every file whose path contains `part` is in an allowed state, which may be
 * "missing". */
static void expect_files(const struct fixture *fixture, const char *part, unsigned allowed,
			 const char *fault)
{
	struct snapshot now = take_snapshot(fixture->directory);
	const struct snapshot *const all[] = { &fixture->old, &fixture->new, &now };
	for (size_t i = 0; i < ARRAY_LEN(all); i++) {
		FOR_EACH(path, &all[i]->paths) {
			const char *state = find_file_state(&now, *path);
			if (strstr(*path, part) &&
			    !(allowed & OLD &&
			      strings_equal(state, find_file_state(&fixture->old, *path))) &&
			    !(allowed & NEW &&
			      strings_equal(state, find_file_state(&fixture->new, *path))) &&
			    !(allowed & TEMPORARY_FILES && strstr(*path, ".avpc-new")))
				fail_msg("after %s, %s is: %s", fault, *path, state);
		}
	}
}

static void expect_recovery(const struct fixture *fixture, const char *fault)
{
	assert_status(run_argv(fixture->options, fixture->argv), 0);
	expect_files(fixture, "", NEW, FORMAT("%s and another run", fault));
}

static void expect_rollback(const struct fixture *fixture, const char *fault)
{
	assert_status(
		RUN_WITH(fixture->options, "sh", "-ec", fixture->row->rollback, fixture->argv[0]),
		0);
	expect_files(fixture, "/out/", OLD, FORMAT("%s and a run on the old policy", fault));
}

struct interruption {
	long step;
	struct tracer_action action;

	bool has_begun;
	long steps;
	const char *call;
};

static bool is_step(const struct traced_call *call)
{
	static const char *const changes[] = { "write", "rename", "unlink", "mkdir", "rmdir",
					       "chmod", "chown",  "fsync",  "flock", "stat" };
	if (call->number == SYS_openat)
		return is_thorough() || call->arguments[2] & O_CREAT;
	if (call->number == SYS_write && call->arguments[0] <= STDERR_FILENO)
		return false;
	if (call->number == SYS_read || call->number == SYS_close)
		return is_thorough();
	const char *name = get_call_name(call->number);
	for (size_t i = 0; i < ARRAY_LEN(changes); i++)
		if (strstr(name, changes[i]))
			return true;
	return false;
}

/* The loader and the sanitizers use absolute paths, and the rows never do. */
static bool opens_relative_path(const struct traced_call *call)
{
	char first = '/';
	if (call->number == SYS_openat && strings_equal(call->program, "avpc"))
		read_argument(call, 1, &first, 1);
	return first != '/';
}

static struct tracer_action inject_interruption(void *context, const struct traced_call *call)
{
	struct interruption *interruption = context;
	if (interruption->call)
		return (struct tracer_action){ .kind = TRACER_DETACH };
	interruption->has_begun |= opens_relative_path(call);
	if (!interruption->has_begun || !is_step(call) ||
	    interruption->steps++ != interruption->step)
		return (struct tracer_action){ TRACER_CONTINUE };
	interruption->call = get_call_name(call->number);
	return interruption->action;
}

static void interrupt_each_step(const struct row *row, struct tracer_action action)
{
	struct fixture fixture = create_fixture(row, create_scratch_directory());
	long step = 0, stopped = 0;
	for (;; step++) {
		restore_files(&fixture);
		struct interruption interruption = { step, .action = action };
		struct run_result result = run_traced(fixture.options, fixture.argv,
						      inject_interruption, &interruption);
		if (!interruption.call)
			break;
		const char *fault = FORMAT("%s at step %ld, %s",
					   action.kind == TRACER_KILL ? "a kill" : "an error", step,
					   interruption.call);
		if (action.kind == TRACER_KILL)
			assert_status(result, 128 + SIGKILL);
		else if (result.status != 0 && !strstr(result.err, strerror((int)-action.result)))
			fail_msg("%s gives %d and: %s", fault, result.status, result.err);
		stopped += result.status != 0;
		expect_files(&fixture, "",
			     result.status == 0
				     ? NEW
				     : OLD | NEW |
					       (action.kind == TRACER_KILL ? TEMPORARY_FILES : 0),
			     fault);
		/* A command that was killed may have been making other files than the next one
		 * makes. */
		if (action.kind == TRACER_KILL && row->rollback && step % 2)
			expect_rollback(&fixture, fault);
		else
			expect_recovery(&fixture, fault);
	}
	print_message("%ld steps\n", step);
	assert_true(stopped >= 5);
}

static void is_killed_at_each_step(void **state)
{
	interrupt_each_step(*state, (struct tracer_action){ .kind = TRACER_KILL });
}

static void fails_at_each_step(void **state)
{
	interrupt_each_step(*state, (struct tracer_action){ TRACER_RETURN, -EIO });
}

static void resize_disk(const char *disk, const char *size)
{
	assert_int_equal(mount(nullptr, disk, nullptr, MS_REMOUNT, size), 0);
}

/* Adds one block or inode per attempt, until the command succeeds. */
static void exhaust_resource(const struct fixture *fixture, bool inodes)
{
	for (long spare = 0;; spare++) {
		struct statfs disk;
		restore_files(fixture);
		assert_int_equal(statfs(fixture->directory, &disk), 0);
		resize_disk(fixture->directory,
			    inodes ? FORMAT("nr_inodes=%lu", disk.f_files - disk.f_ffree + spare)
				   : FORMAT("nr_blocks=%lu", disk.f_blocks - disk.f_bfree + spare));
		struct run_result result = run_argv(fixture->options, fixture->argv);
		resize_disk(fixture->directory, "size=64m,nr_inodes=1000");
		const char *fault =
			FORMAT("a disk with %ld %s left", spare, inodes ? "inodes" : "blocks");
		if (result.status == 0) {
			expect_files(fixture, "", NEW, fault);
			print_message("%ld disks\n", spare);
			assert_true(spare > 0);
			return;
		}
		assert_status(result, 2);
		assert_contains(result.err, "No space left on device");
		expect_files(fixture, "", OLD | NEW, fault);
		expect_files(fixture, fixture->row->atomic_part, OLD, fault);
		expect_recovery(fixture, fault);
	}
}

static void hits_enospc_at_each_step(void **state)
{
	require_root("mount a small disk");
	const char *disk = create_scratch_directory();
	if (unshare(CLONE_NEWNS) < 0 ||
	    mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) < 0)
		SKIP("no mount namespace can be made here: %m");
	assert_int_equal(mount("tmpfs", disk, "tmpfs", 0, "size=64m,nr_inodes=1000"), 0);
	struct fixture fixture = create_fixture(*state, disk);
	exhaust_resource(&fixture, false);
	exhaust_resource(&fixture, true);
	assert_int_equal(umount(disk), 0);
}

int main(void)
{
	ROW_TESTS(kills, rows, is_killed_at_each_step);
	ROW_TESTS(errors, rows, fails_at_each_step);
	ROW_TESTS(full_disks, rows, hits_enospc_at_each_step);
	return cmocka_run_group_tests(kills, nullptr, nullptr) +
	       cmocka_run_group_tests(errors, nullptr, nullptr) +
	       cmocka_run_group_tests(full_disks, nullptr, nullptr);
}
