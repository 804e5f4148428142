/* File system ioctls under a read-only grant, on file systems that the test creates. */
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "tests/support/confined.h"

#define BROAD_RULE "allow syscall ioctl"
#define BTRFS_IOC_SUBVOL_CREATE "0x5000940e"
#define EXT4_IOC_SETVERSION "0x40086604"
#define FS_IOC_FIEMAP "0xc020660b"
#define RNDGETENTCNT "0x80045200"

static const char *mount_directory;

/* Mounts a new file system, owned by the test user, in a private mount namespace. */
static void mount_file_system(const char *type)
{
	require_root("mounting a loop image");
	const char *mkfs = FORMAT("/sbin/mkfs.%s", type);
	require_program(mkfs);
	require_program("/usr/bin/python3");
	assert_int_equal(unshare(CLONE_NEWNS), 0);
	assert_int_equal(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
	const char *image = write_file(create_scratch_directory(), "image", ""),
		   *directory = create_scratch_directory();
	assert_int_equal(truncate(image, 128 << 20), 0);
	/* ext4 does not implement EXT4_IOC_SETVERSION with metadata checksums. */
	assert_status(strcmp(type, "ext4") == 0 ? RUN(mkfs, "-q", "-O", "^metadata_csum", image)
						: RUN(mkfs, "-q", image),
		      0);
	struct run_result result = RUN("mount", "-t", type, "-o", "loop", image, directory);
	if (result.status != 0)
		SKIP("cannot mount a %s loop image: %s", type, result.err);
	mount_directory = directory;
	assert_int_equal(chown(directory, get_test_user(), (gid_t)-1), 0);
}

static int unmount_file_system([[maybe_unused]] void **state)
{
	int result = mount_directory ? umount2(mount_directory, MNT_DETACH) : 0;
	mount_directory = nullptr;
	return result;
}

static struct confined compile_read_only_profile(const char *rules)
{
	return compile_sealed_call(FORMAT("allow read on \"%s\"\n%s", mount_directory, rules));
}

/* With a null `confinement`, runs unconfined as the same user. */
static const char *send_ioctl(const struct confined *confinement, const char *path,
			      const char *request, const char *name)
{
	const char *const *argv = ARGUMENTS("/usr/bin/python3", "-I", "-c",
					    load_script("send_ioctl.py"), path, request, name);
	struct run_result result =
		confinement ? run_confined(confinement, argv, nullptr)
			    : run_argv((struct run_options){ .unprivileged = true }, argv);
	assert_status(result, 0);
	return result.out;
}

static void test_btrfs_subvolume_needs_named_request([[maybe_unused]] void **state)
{
	mount_file_system("btrfs");
	const char *directory = mount_directory, *request = BTRFS_IOC_SUBVOL_CREATE;
	assert_string_equal(send_ioctl(nullptr, directory, request, "control"), "ok");

	struct confined broad = compile_read_only_profile(BROAD_RULE);
	assert_string_equal(send_ioctl(&broad, directory, request, "denied"), "EACCES");
	assert_int_equal(access(FORMAT("%s/denied", directory), F_OK), -1);

	struct confined named = compile_read_only_profile(
		BROAD_RULE "\nallow syscall ioctl where request == " BTRFS_IOC_SUBVOL_CREATE);
	assert_string_equal(send_ioctl(&named, directory, request, "named"), "ok");
	assert_int_equal(access(FORMAT("%s/named", directory), F_OK), 0);
}

static void test_broad_rules_refuse_ext4_setversion([[maybe_unused]] void **state)
{
	mount_file_system("ext4");
	const char *file = write_file(mount_directory, "file", "data");
	assert_string_equal(send_ioctl(nullptr, file, EXT4_IOC_SETVERSION, ""), "ok");
	for (const char *const *rule =
		     ARGUMENTS(BROAD_RULE, "allow syscall @file_control",
			       "allow syscall ioctl where request != TIOCSTI",
			       "allow syscall ioctl where request > 100",
			       "allow syscall ioctl where (request & 0xff00) == 0x6600");
	     *rule; rule++) {
		struct confined profile = compile_read_only_profile(*rule);
		assert_string_equal(send_ioctl(&profile, file, EXT4_IOC_SETVERSION, ""), "EACCES");
		assert_string_equal(send_ioctl(&profile, file, FS_IOC_FIEMAP, "1"), "ok");
	}
}

/* A mount denial is the one way to keep a named request from a readable path. */
static void test_read_only_mount_refuses_named_request([[maybe_unused]] void **state)
{
	require_user_namespaces();
	mount_file_system("ext4");
	const char *denied = write_file(mount_directory, "denied", ""),
		   *allowed = write_file(mount_directory, "allowed", "");
	struct confined profile = compile_read_only_profile(
		FORMAT("allow write on \"%s\"; deny write on \"%s\"; assert cannot write \"%s\"\n"
		       "allow syscall ioctl where request == " EXT4_IOC_SETVERSION,
		       mount_directory, denied, denied));
	assert_string_equal(send_ioctl(&profile, allowed, EXT4_IOC_SETVERSION, ""), "ok");
	assert_string_equal(send_ioctl(&profile, denied, EXT4_IOC_SETVERSION, ""), "EROFS");
}

static void test_granted_device_accepts_driver_request([[maybe_unused]] void **state)
{
	const char *command = "ioctl /dev/urandom " RNDGETENTCNT;
	struct confined granted =
				compile_sealed_call(BROAD_RULE "; allow ioctl on \"/dev/urandom\""),
			not_granted = compile_sealed_call(BROAD_RULE);
	assert_string_equal(run_avp_probe(&granted, command), "ok");
	assert_string_equal(run_avp_probe(&not_granted, command), "EACCES ioctl");
}

static void test_terminal_socket_and_pipe_requests_pass([[maybe_unused]] void **state)
{
	require_program("/usr/bin/python3");
	struct confined profile = compile_sealed_call(
		BROAD_RULE "; allow read, write, ioctl on \"/dev/ptmx\", \"/dev/pts\"");
	struct run_result result =
		RUN_CONFINED(&profile, "/usr/bin/python3", "-I", "-c",
			     "import fcntl, os, socket, termios, tty\n"
			     "tty.setraw(os.openpty()[1])\n"
			     "reader, writer = os.pipe(); os.write(writer, b'abc')\n"
			     "print(fcntl.ioctl(reader, termios.FIONREAD, bytes(4))[0])\n"
			     "SIOCGIFINDEX = 0x8933\n"
			     "pair = socket.socketpair()\n"
			     "print(fcntl.ioctl(pair[0], SIOCGIFINDEX, b'lo' + bytes(38))[16])\n");
	assert_status(result, 0);
	assert_string_equal(result.out, "3\n1\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_btrfs_subvolume_needs_named_request,
					  unmount_file_system),
		cmocka_unit_test_teardown(test_broad_rules_refuse_ext4_setversion,
					  unmount_file_system),
		cmocka_unit_test_teardown(test_read_only_mount_refuses_named_request,
					  unmount_file_system),
		cmocka_unit_test(test_granted_device_accepts_driver_request),
		cmocka_unit_test(test_terminal_socket_and_pipe_requests_pass),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
