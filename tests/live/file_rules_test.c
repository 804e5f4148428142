/* Each file right, alone: what it allows, and what it does not. */
#include "tests/live/site.h"

#define READ "allow read on \"%outside\""
#define LIST_ONLY "allow list on \"%outside\""
#define WRITE "allow write on \"%outside\""
#define EXECUTE "allow execute on \"%outside\""

static const struct probe_row rows[] = {
	{ "read opens a file", "read %outside/file", .expected = "ok", .rules = READ },
	{ "read lists", "list %outside/folder", .expected = "ok", .rules = READ },
	{ "read does not write", "write %outside/file", .expected = "EACCES open", .rules = READ },
	{ "read does not create", "create %outside/new", .expected = "EACCES open", .rules = READ },
	{ "read does not truncate", "truncate %outside/file 0", .expected = "EACCES truncate", .rules = READ },
	{ "read does not mkdir", "mkdir %outside/new", .expected = "EACCES mkdir", .rules = READ },
	{ "read makes no FIFO", "mknod %outside/new fifo", .expected = "EACCES mknod", .rules = READ },
	{ "read does not symlink", "symlink file %outside/new", .expected = "EACCES symlink", .rules = READ },
	{ "read does not link", "link %outside/file %outside/new", .expected = "EACCES link", .rules = READ },
	{ "read does not rename", "rename %outside/file %outside/new", .expected = "EACCES rename", .rules = READ },
	{ "read does not move out", "rename %outside/file %inside/new", .expected = "EACCES rename", .rules = READ },
	{ "read does not link out", "link %outside/file %inside/new", .expected = "EXDEV link", .rules = READ },
	{ "read does not unlink", "unlink %outside/file", .expected = "EACCES unlink", .rules = READ },
	{ "read does not rmdir", "rmdir %outside/folder", .expected = "EACCES rmdir", .rules = READ },
	{ "read does not execute", "execute %outside/script", .expected = "EACCES execve", .rules = READ },
	{ "list lists", "list %outside", .expected = "ok", .rules = LIST_ONLY },
	{ "list does not read", "read %outside/file", .expected = "EACCES open", .rules = LIST_ONLY },

	{ "write opens", "write %outside/file", .expected = "ok", .rules = WRITE },
	{ "write creates", "create %outside/new 10", .expected = "ok", .rules = WRITE },
	{ "write truncates", "truncate %outside/file 0", .expected = "ok", .rules = WRITE },
	{ "write makes a folder", "mkdir %outside/new", .expected = "ok", .rules = WRITE },
	{ "write makes a FIFO", "mknod %outside/new fifo", .expected = "ok", .rules = WRITE },
	{ "write symlinks", "symlink file %outside/new", .expected = "ok", .rules = WRITE },
	{ "write links between folders", "link %outside/file %outside/folder/new", .expected = "ok", .rules = WRITE },
	{ "write renames between folders", "rename %outside/file %outside/folder/new", .expected = "ok", .rules = WRITE },
	{ "write unlinks", "unlink %outside/file", .expected = "ok", .rules = WRITE },
	{ "write removes a folder", "rmdir %outside/folder", .expected = "ok", .rules = WRITE },
	{ "write changes a mode", "chmod %outside/file 0600", .expected = "ok", .rules = WRITE },
	{ "write does not read", "read %outside/file", .expected = "EACCES open", .rules = WRITE },
	{ "write does not list", "list %outside", .expected = "EACCES open", .rules = WRITE },
	{ "moving gains no right", "rename %outside/file %inside/new", .expected = "EXDEV rename", .rules = WRITE },
	/* Landlock answers before the kernel looks for the capability. */
	{ "no character device", "mknod %inside/new character", .expected = "EACCES mknod", .control = "EPERM mknod" },
	{ "no block device", "mknod %inside/new block", .expected = "EACCES mknod", .control = "EPERM mknod" },

	{ "execute with read runs", "execute %outside/script", .expected = "ok 0", .rules = "allow read, execute on \"%outside\"" },
	{ "execute alone does not", "execute %outside/script", .expected = "EACCES execve", .rules = EXECUTE },
	{ "a device's ioctl needs the right", "ioctl /dev/ptmx TIOCGWINSZ", .expected = "EACCES ioctl", .rules = "allow read on \"/dev/ptmx\"", .host_may_lack = true },
	{ "ioctl allows it", "ioctl /dev/ptmx TIOCGWINSZ", .expected = "ok", .rules = "allow read, ioctl on \"/dev/ptmx\"" },

	{ "a rule on one file", "write %outside/file", .expected = "ok", .rules = "allow write on \"%outside/file\"" },
	{ "leaves its siblings shut", "read %outside/script", .expected = "EACCES open", .rules = "allow read on \"%outside/file\"" },
	{ "a missing optional path is skipped", "read %outside/file", .expected = "ok", .rules = "allow read on \"%outside/missing\", \"%outside/file\" optional" },
	{ "and the rest is enforced", "read %outside/script", .expected = "EACCES open", .rules = "allow read on \"%outside/missing\", \"%outside/file\" optional" },
	{ "deny at a grant takes the right", "write %outside/file", .expected = "EACCES open", .rules = "allow read, write on \"%outside\"; deny write on \"%outside\"" },
	{ "and leaves the others", "read %outside/file", .expected = "ok", .rules = "allow read, write on \"%outside\"; deny write on \"%outside\"" },
	{ "deny above a grant", "read %outside/file", .expected = "EACCES open", .rules = "allow read on \"%outside/file\"; deny read on \"%outside\"" },

	/* Landlock does not see these. The supervisor does. */
	{ "chmod inside", "chmod %inside/file 0600", .expected = "ok" },
	{ "chmod by a relative path", "chmod folder/../file 0600", .expected = "ok" },
	{ "fchmod inside", "chmod %inside/file 0600 fd", .expected = "ok" },
	{ "chown inside", "chown %inside/file", .expected = "ok" },
	{ "touch inside", "touch %inside/file 1", .expected = "ok" },
	{ "futimens inside", "touch %inside/file 1 fd", .expected = "ok" },
	{ "setxattr inside", "setxattr %inside/file user.new x", .expected = "ok" },
	{ "removexattr inside", "removexattr %inside/file user.mark", .expected = "ok" },
	{ "chmod outside", "chmod %outside/file 0600", .expected = "EACCES chmod" },
	{ "chmod of a folder outside", "chmod %outside 0700", .expected = "EACCES chmod" },
	{ "chmod through a link", "chmod %inside/way_out 0600", .expected = "EACCES chmod" },
	{ "chmod through dot-dot", "chmod %inside/../../..%outside/file 0600", .expected = "EACCES chmod" },
	{ "fchmodat2 outside", "syscall fchmodat2 AT_FDCWD text:%outside/file 0600 0", .expected = "EACCES fchmodat2", .host_may_lack = true },
	{ "chown outside", "chown %outside/file", .expected = "EACCES chown" },
	{ "touch outside", "touch %outside/file 1", .expected = "EACCES utimensat" },
	{ "setxattr outside", "setxattr %outside/file user.new x", .expected = "EACCES setxattr", .host_may_lack = true },
	{ "removexattr outside", "removexattr %outside/file user.mark", .expected = "EACCES removexattr", .host_may_lack = true },
	{ "fchmod of a readable file", "chmod %outside/file 0600 fd", .expected = "EACCES chmod", .rules = READ },
	{ "fchown of a readable file", "chown %outside/file fd", .expected = "EACCES chown", .rules = READ },
	{ "futimens of a readable file", "touch %outside/file 1 fd", .expected = "EACCES utimensat", .rules = READ },
	{ "fsetxattr of a readable file", "setxattr %outside/file user.new x fd", .expected = "EACCES setxattr", .rules = READ, .host_may_lack = true },
	{ "fremovexattr of a readable file", "removexattr %outside/file user.mark fd", .expected = "EACCES removexattr", .rules = READ, .host_may_lack = true },
	{ "setxattrat is missing", "syscall setxattrat AT_FDCWD text:%outside/file 0 text:user.new buffer 16", .expected = "ENOSYS setxattrat", .host_may_lack = true },
	{ "removexattrat is missing", "syscall removexattrat AT_FDCWD text:%outside/file 0 text:user.mark", .expected = "ENOSYS removexattrat", .host_may_lack = true },
	{ "file_setattr is missing", "syscall file_setattr AT_FDCWD text:%outside/file buffer 24 0", .expected = "ENOSYS file_setattr", .host_may_lack = true },
	{ "no inode flags", "chattr %outside/file", .expected = "EACCES ioctl", .rules = "allow read on \"%outside\"; allow syscall ioctl", .host_may_lack = true },

	/* No rule governs this, as the manual says. */
	{ "stat works anywhere", "stat %outside/file", .expected = "ok" },
};

int main(void)
{
	ROW_TESTS(tests, rows, run_probe_row);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
