/* Denials beneath a wider grant, which mounts enforce. */
#include "tests/support/scripts.h"

#define HIDDEN "deny read on $workspace / \".env\"\n"
#define HOOKS "deny write on $workspace / \".git/hooks\"\n"
#define FILES "mkdir -p ws/.git/hooks ws/in; echo secret >ws/.env; echo hook >ws/.git/hooks/h;"

#define STOPPED "was made, moved or replaced from outside the call\n137\n"

static const struct session sessions[] = {
	/* Whether truncate checks the file mode or the mount flags first depends on the kernel
	   version. */
	{ "a hidden file", HIDDEN,
	  FILES "probe_both 'read .env' 'write .env' 'truncate .env 0' 'chmod .env 0600'"
		" 'link .env in/copy' 'rename .env in/moved' 'create .env.other' |"
		" sed 's/EROFS EROFS/EACCES EROFS/'; cat ws/.env",
	  "EACCES EACCES EACCES EROFS EXDEV EBUSY ok\nok ok ok ok ok ok ok\nsecret\n" },
	{ "a hidden file cannot be removed or replaced", HIDDEN,
	  FILES "touch ws/new; probe_both 'rename new .env' 'unlink .env'",
	  "EBUSY EBUSY\nok ok\n" },
	{ "a hidden file is denied through every path", HIDDEN "allow read on \"/proc\"",
	  FILES "ln -s .env ws/link; ln -s .. ws/in/up; ln -s $PWD/ws/.env ws/absolute;"
		"probe_both 'read link' 'read in/up/.env' 'read in/../.env' 'read absolute'"
		" \"read $PWD/ws/.env\" 'read /proc/self/cwd/.env' \"read /..$PWD/ws/.env\""
		" \"read /proc/self/root$PWD/ws/.env\" \"read /proc/$$/cwd/ws/.env\"",
	  "EACCES EACCES EACCES EACCES EACCES EACCES EACCES EACCES EACCES\n"
	  "ok ok ok ok ok ok ok ok ok\n" },
	{ "a hidden directory", "deny read on $workspace / \".git\"\n" HOOKS,
	  FILES "probe_both 'list .git' 'read .git/hooks/h' 'stat .git/hooks' 'chmod .git 0700'",
	  "EACCES EACCES EACCES EROFS\nok ok ok ok\n" },
	{ "a read-only directory", HOOKS,
	  FILES
	  "touch ws/new; probe_both 'read .git/hooks/h' 'write .git/hooks/h' 'create .git/hooks/n'"
	  " 'mkdir .git/hooks/d' 'symlink h .git/hooks/s' 'link .git/hooks/h alias'"
	  " 'rename new .git/hooks/new' 'unlink .git/hooks/h' 'create .git/other'",
	  "ok EROFS EROFS EROFS EROFS EXDEV EXDEV EROFS ok\nok ok ok ok ok ok ok ok ok\n" },
	{ "a read-only directory keeps its metadata", HOOKS,
	  FILES
	  "h=.git/hooks/h; was=$(stat -c '%a %y %z' ws/$h);"
	  "probe_both \"chmod $h 0777\" \"chmod $h 0777 fd\" \"chown $h\" \"touch $h 1\""
	  " \"touch $h 1 fd\" \"setxattr $h user.a b\" 'chmod .git/hooks 0777' 'chmod .git 0700';"
	  "test \"$was\" = \"$(stat -c '%a %y %z' ws/$h)\" && echo unchanged",
	  "EROFS EROFS EROFS EROFS EROFS EROFS EROFS ok\nok ok ok ok ok ok ok ok\nunchanged\n" },
	{ "no ancestor of a denied path can be renamed", "deny write on $workspace / \"a/b/c\"",
	  "mkdir -p ws/a/b/c ws/a/other ws/x;"
	  "probe_both 'syscall renameat2 AT_FDCWD text:x AT_FDCWD text:a 2' 'rename x y' 'rename y "
	  "x'"
	  " 'rename a moved'; probe_both 'rename a/b/c a/b/d' 'rename a/b a/e' 'rename a/other "
	  "a/f'",
	  "EBUSY ok ok EBUSY\nok ok ok ok\nEBUSY EBUSY ok\nok ok ok\n" },
	{ "but files move in and out of those directories", HOOKS,
	  FILES "touch ws/f; probe_confined 'rename f .git/f' 'link .git/f in/g' 'rename .git/f f'",
	  "ok ok ok\n" },
	{ "the mounts that pin ancestors grant no access",
	  HOOKS "allow read on $workspace / \".git\"",
	  FILES "probe_both 'list /proc' 'read /proc/uptime' 'list /proc/..'",
	  "EACCES EACCES EACCES\nok ok ok\n" },
	{ "a directory that cannot be executed",
	  "allow execute on $workspace\ndeny execute on $workspace / \"in\"",
	  FILES
	  "cp /bin/true ws; cp /bin/true ws/in;"
	  "probe_both 'execute ./true' 'execute in/true' 'create in/new' 'rename in/true out'",
	  "ok EACCES ok EXDEV\nok ok ok ok\n" },
	{ "denials inside one another",
	  "allow execute on $workspace\ndeny execute on $workspace / \".git\"\n" HOOKS
	  "deny read on $workspace / \".git/hooks/h\"",
	  FILES "cp /bin/true ws/.git/hooks; probe_confined 'create .git/n' 'create .git/hooks/n'"
		" 'read .git/hooks/true' 'execute .git/hooks/true' 'read .git/hooks/h'",
	  "ok EROFS ok EACCES EACCES\n" },
	{ "a denial applies to a working directory inside it",
	  HOOKS "workdir $workspace / \".git/hooks\"", FILES "probe_confined 'create n' 'read h'",
	  "EROFS ok\n" },
	{ "a denial applies to an inherited working directory",
	  "extends basic_syscalls, system_files\nallow read, write on \"@/ws\"\n"
	  "deny write on \"@/ws/.git/hooks\"\ndeny read on \"@/ws/in\"",
	  FILES "cd ws/.git/hooks; launch -- $probe create n; cd ../../in; launch -- true; echo $?",
	  "EROFS open\navp-run: cannot enter the working directory '@/ws/in': Permission denied\n"
	  "126\n" },
	{ "an overlap that only a parameter makes",
	  "param home path from env \"HOME\"\ndeny read on $home / \".ssh\"",
	  "mkdir -p ws/.ssh other; echo key >ws/.ssh/key;"
	  "HOME=$PWD/ws probe_both 'read .ssh/key' 'create new'; HOME=$PWD/other probe_confined "
	  "'read .ssh/key'; ls "
	  "-A other",
	  "EACCES ok\nok ok\nok\n" },
	{ "git works with its hooks denied", "extends git_tools",
	  "export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.com}; git init -q ws;"
	  "printf '#!/bin/sh\\necho hook ran\\n' >ws/.git/hooks/pre-commit; chmod +x "
	  "ws/.git/hooks/*;"
	  "confined sh -ec 'echo x >f; git add .; git commit -qm one; git switch -qc b; git gc -q;"
	  " git log --format=%s; git status --short';"
	  "probe_both 'write .git/hooks/pre-commit' 'write .git/config' 'rename f .git/config'",
	  "hook ran\none\nEROFS EROFS EBUSY\nok ok ok\n" },

	{ "a missing path cannot be made, and leaves no trace", HIDDEN HOOKS,
	  "probe_confined 'create .env' 'read .env' 'rmdir .env' 'create .git/hooks/h' 'rmdir "
	  ".git/hooks'"
	  " 'rename .git moved'; ls -A ws; mkdir copy; probe_control 'create .env' 'mkdir .git' "
	  "'mkdir "
	  ".git/hooks'",
	  "EEXIST EACCES EBUSY EROFS EBUSY EBUSY\nok ok ok\n" },
	{ "placeholders are removed after a missing command or a timeout", HOOKS "limit time 100ms",
	  "confined nope 2>&-; ls -A ws; confined sleep 5 2>&-; echo $?; ls -A ws", "124\n" },
	{ "what the call puts beside it stays", HOOKS,
	  "confined touch .git/f; cd ws; find . | sort | xargs; stat -c %a .git",
	  ". ./.git ./.git/f\n700\n" },
	{ "the user's own empty directory stays", HOOKS,
	  "mkdir -p ws/.git/hooks; confined true; ls ws/.git", "hooks\n" },
	{ "a regular file at a parent's path is preserved", HOOKS,
	  "echo 'gitdir: x' >ws/.git;"
	  "probe_both 'read .git' 'unlink .git' 'mkdir .git'",
	  "ok EBUSY EEXIST\nok ok ok\n" },
	{ "that file is read-only", HOOKS,
	  "echo 'gitdir: x' >ws/.git;"
	  "probe_both 'write .git'",
	  "EROFS\nok\n" },
	{ "that file is writable if a rule names it", HOOKS "allow write on $workspace / \".git\"",
	  "echo 'gitdir: x' >ws/.git;"
	  "probe_both 'write .git'",
	  "ok\nok\n" },
	{ "calls share a placeholder, and the last removes it", HOOKS,
	  "start_call a true; start_call b \"$probe create .git/hooks/h\"; finish_call a; ls "
	  "ws/.git; finish_call b;"
	  "ls -A ws",
	  "hooks\nEROFS open\n" },
	{ "concurrent calls share placeholders safely", HIDDEN HOOKS,
	  "for _ in 1 2 3 4; do for _ in {1..25}; do confined $probe create .git/hooks/h; done & "
	  "done |"
	  " sort | uniq -c | xargs; ls -A ws",
	  "100 EROFS open\n" },
	{ "a kill leaves empty directories, which the next call removes", HOOKS,
	  "start_call a true; disown; supervisor=$(cat /proc/$a/task/$a/children); kill -KILL $a;"
	  "wait_until \"! grep -qs ') [^Z]' /proc/${supervisor% }/stat\"; rm ws/a.up;"
	  "stat -c '%a %F' ws/.git ws/.git/hooks; confined true; ls -A ws",
	  "1700 directory\n1700 directory\n" },
	{ "nothing is made where the call cannot write",
	  "allow read on \"@/data\"\ndeny read on \"@/data/key\"",
	  "mkdir data; confined ls -A ../data; echo ran", "ran\n" },

	{ "a call is stopped when the path appears there",
	  "allow read on \"@/data\"\ndeny read on \"@/data/key\"",
	  "mkdir data; start_call a true; touch data/key; wait $a; echo $?",
	  "avp-run: stopped, because the denied path '@/data/key' " STOPPED },
	{ "a call is stopped when the denied file is replaced", HIDDEN,
	  FILES "start_call a true; echo new >ws/new; mv ws/new ws/.env; wait $a; echo $?",
	  "avp-run: stopped, because the denied path '@/ws/.env' " STOPPED },
	{ "a call is stopped when a parent is renamed", HOOKS,
	  FILES "start_call a true; mv ws/.git moved; wait $a; echo $?",
	  "avp-run: stopped, because the denied path '@/ws/.git/hooks' " STOPPED },
	{ "a call continues when only the content changes", HIDDEN,
	  FILES
	  "start_call a \"$probe read .env\"; echo new >>ws/.env; touch ws/other; finish_call a",
	  "EACCES open\n" },

	{ "another hard link is refused", HIDDEN HOOKS,
	  FILES
	  "ln ws/.env ws/in/copy; confined true; echo $?; rm ws/in/copy;"
	  "mkdir ws/.git/hooks/d; touch ws/f; ln ws/f ws/.git/hooks/d; confined true; echo $?",
	  "avp-run: cannot enforce the denial on '@/ws/.env': it has another name, a hard link, "
	  "that "
	  "no mount would guard\n126\n"
	  "avp-run: cannot enforce the denial on '@/ws/.git/hooks/d/f': it has another name, a "
	  "hard "
	  "link, that no mount would guard\n126\n" },
	{ "a FIFO, a symlink or an unreadable directory is rejected", HOOKS,
	  FILES "mkfifo ws/.git/hooks/p; confined true 2>&1 | grep -o 'a FIFO';"
		"chmod 300 ws/.git/hooks; confined true 2>&1 | grep -o 'cannot scan';"
		"mv ws/.git/hooks ws/real; ln -s ../real ws/.git/hooks;"
		"confined true 2>&1 | grep -o 'through a link'; chmod 700 ws/real;"
		"chmod 0 ws/.git; confined true; chmod 700 ws/.git",
	  "a FIFO\ncannot scan\nthrough a link\n"
	  "avp-run: cannot enforce the denial on '@/ws/.git/hooks': Permission denied\n" },
	{ "a tree that is too deep is rejected", HOOKS,
	  "mkdir -p ws/.git/hooks/$(printf 'd/%.0s' {1..64}); confined echo ran;"
	  "mkdir -p ws/.git/hooks/$(printf 'd/%.0s' {1..65}); confined true 2>&1 | grep -o 'too "
	  "deep'",
	  "ran\ntoo deep\n" },
	{ "rights that no mount can remove alone are rejected", "deny list on \"@/ws/in\"",
	  FILES "confined true; echo $?",
	  "avp-run: cannot enforce the denial on '@/ws/in': no mount takes just these rights from "
	  "a "
	  "wider grant\n126\n" },
	{ "a grant that the mount would hide is rejected",
	  "deny read on \"@/ws/.git\"\nallow write on $workspace / \".git/hooks\"",
	  FILES "confined true; echo $?",
	  "avp-run: cannot enforce the denial on '@/ws/.git': its mount would also undo a grant "
	  "inside it\n126\n" },
	{ "other mounts of the same files are guarded too", HIDDEN HOOKS,
	  FILES "mkdir 'twin s' ws/part; touch ws/one; export -f probe_confined confined launch; "
		"export probe_loop;"
		"unshare -Urm bash -c 'mount --bind ws twin\\ s; mount --bind ws/.git ws/part;"
		" mount --bind ws/.git/hooks/h ws/one; cat twin\\ s/.env;"
		" confined $probe read \"../twin s/.env\";"
		" probe_confined \"create part/hooks/n\" \"write one\" \"create part/n\"'",
	  "secret\nEACCES open\nEROFS EROFS ok\n" },
	{ "a namespace of the call's own cannot undo them",
	  HIDDEN "allow syscall unshare, umount2, open_tree\nallow read, write on \"/proc\"",
	  FILES "confined unshare -Urm --propagation unchanged sh -c \"$probe syscall umount2 "
		"text:.env 2;"
		" $probe syscall open_tree AT_FDCWD text:. 1; wc -c <.env\"",
	  "EINVAL umount2\nEINVAL open_tree\n0\n" },
};

static void queries_account_for_mount_denials(void **)
{
	struct confined call = compile_sealed_call(HIDDEN HOOKS);
	assert_int_equal(explain_can(&call, "read $workspace/.env"), 1);
	assert_int_equal(explain_can(&call, "write $workspace/.env"), 1);
	assert_int_equal(explain_can(&call, "write $workspace/.env.other"), 0);
	assert_int_equal(explain_can(&call, "read $workspace/.git/hooks/h"), 0);
	assert_int_equal(explain_can(&call, "write $workspace/.git/hooks/h"), 1);
	assert_int_equal(explain_can(&call, "write $workspace/.git/index"), 0);
}

int main(void)
{
	set_session_library("carve_outs.sh");
	ROW_TESTS(tests, sessions, check_session_in_namespaces);
	const struct CMUnitTest others[] = { cmocka_unit_test(queries_account_for_mount_denials) };
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
