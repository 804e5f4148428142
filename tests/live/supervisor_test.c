/* avp-run as a process: its command line, streams, signals and exit. */
#include "tests/support/scripts.h"

#define LAUNCH "launch --set workspace=ws "
/* Starts avp-run itself, and not a subshell, in the background, with signals as in the foreground.
 */
#define BACKGROUND "env --default-signal $run $bundle test --set workspace=ws "
#define STATUS_LINE "sed 's/\"duration_ns\":[1-9][0-9]*/\"duration_ns\":N/' status"
#define WAIT_FOR_EXIT(file) "wait_until \"! grep -qs ') [^Z]' /proc/$(cat " file ")/stat\";"

static const struct session sessions[] = {
	{ "help and version", "",
	  "$run --help | head -c 15; $run --version | cut -c-8; $run 2>&-; echo $?",
	  "Usage: avp-run avp-run \n126\n" },
	{ "a usage error runs nothing", "",
	  "for words in '' 'test true' 'test --' 'test --set' 'test --status-fd 9 -- true'"
	  " 'tset -- true'; do $run $bundle $words 2>&1 | cut -c-62; echo ${PIPESTATUS[0]}; done",
	  "avp-run: the profile's name is missing\n126\n"
	  "avp-run: unexpected 'true'; after the profile come [--set NAME\n126\n"
	  "avp-run: the command is missing; it comes after --\n126\n"
	  "avp-run: unexpected '--set'; after the profile come [--set NAM\n126\n"
	  "avp-run: --status-fd 9 is not a descriptor that is open for wr\n126\n"
	  "avp-run: there is no profile 'tset'; the profiles are: test\n126\n" },
	{ "the status line distinguishes a command's 124 from a timeout", "",
	  LAUNCH
	  "--status-fd 3 -- sh -c 'echo hi; echo forged 2>&- >&3; exit 124' 3>status;" STATUS_LINE,
	  "hi\n{\"outcome\":\"exited\",\"code\":124,\"status\":124,\"output_bytes\":3,"
	  "\"duration_ns\":N,\"orphans_killed\":0,\"message\":\"\"}\n" },
	{ "the status line is JSON, even with no bundle", "",
	  "$run $'\"\\\\\\n' test --status-fd 1 -- true 2>&-",
	  "{\"outcome\":\"not_confined\",\"code\":0,\"status\":126,\"output_bytes\":0,\"duration_"
	  "ns\":0,\"orphans_killed\":0,"
	  "\"message\":\"cannot open \\\"\\\\\\\\x0a: No such file or directory\"}\n" },
	{ "a command is looked up in the profile's PATH", "env PATH = \"/none:@/ws:/usr/bin\"",
	  "cp /bin/false ws/echo; cp /bin/false ws/own; PATH=/none confined echo found;"
	  "confined own; echo $?; confined nope; echo $?; confined ''; echo $?",
	  "found\navp-run: cannot execute own: Permission denied\n126\n"
	  "avp-run: nope: command not found\n127\navp-run: : command not found\n127\n" },
	{ "a relative path starts in the workspace", "", "cp /bin/true own; confined ./own",
	  "avp-run: ./own: command not found in the call's working directory\n" },
	{ "without a PATH, it is looked up in the usual directories", "env PATH none",
	  "confined env | grep -c ^PATH; confined echo found", "0\nfound\n" },
	{ "a profile that refuses execve", "deny syscall execve, exit, exit_group with kill",
	  "ulimit -c unlimited 2>&-; confined true; echo $?; ls ws",
	  "avp-run: cannot start: the profile refuses execve: Operation not permitted\n126\n" },
	{ "a profile that refuses to exit", "deny syscall exit, exit_group",
	  "confined nope; echo $?",
	  "avp-run: cannot start: the profile refuses exit_group: Operation not permitted\n126\n" },
	{ "limits never exceed the launcher's", "limit open_files 500, stack 1MiB",
	  "ulimit -n 100; confined bash -c 'ulimit -Hn; ulimit -Hs'", "100\n1024\n" },
	{ "a low limit on open files leaves room for the supervisor", "limit open_files 4",
	  "touch ws/f; confined chmod 600 f; stat -c %a ws/f", "600\n" },

	{ "stdout and stderr keep their order in one file", "",
	  "confined sh -c 'for i in $(seq 500); do echo $i; echo $i >/dev/stderr; done' >log 2>&1;"
	  "seq 500 | sed p | cmp - log && echo same",
	  "same\n" },
	{ "a log cannot be read or truncated", "",
	  "echo old >log; confined sh -c 'truncate -s0 /dev/stdout; echo new >/dev/stdout' >>log "
	  "2>&-;"
	  "cat log",
	  "old\nnew\n" },
	{ "output is truncated at the exact byte", "limit output 100000",
	  "confined head -c 100000 /dev/zero | wc -c; echo ${PIPESTATUS[0]};"
	  "confined head -c 100001 /dev/zero 2>&- | wc -c; echo ${PIPESTATUS[0]}",
	  "100000\n0\n100000\n125\n" },
	{ "a slow reader gets everything", "",
	  "confined seq 30000 | (sleep 0.5; cmp - <(seq 30000)); echo ${PIPESTATUS[*]}", "0 0\n" },
	{ "the status line waits for a slow reader", "",
	  LAUNCH "--status-fd 1 -- head -c 65536 /dev/zero | (sleep 0.5; grep -ac exited)", "1\n" },
	{ "a reader that stops does not defeat the time limit", "limit time 300ms",
	  "mkfifo stuck; exec 5<>stuck; echo >&5; confined yes >stuck 2>&1; echo $?", "124\n" },
	{ "undelivered output is not a success", "limit time 300ms",
	  "mkfifo stuck; exec 5<>stuck; confined head -c 70000 /dev/zero >stuck 2>&-; echo $?",
	  "124\n" },
	{ "a closed reader gives SIGPIPE", "limit output none",
	  "confined yes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n" },
	{ "a full disk is reported", "", "confined echo hi >/dev/full; echo $?",
	  "avp-run: cannot write stdout: No space left on device\n125\n" },
	{ "closed streams are empty and discard", "",
	  "confined sh -c 'cat && echo a && echo b >&2 && echo ran >f' <&- >&- 2>&-; cat ws/f",
	  "ran\n" },

	{ "stdin arrives whole", "limit output none",
	  "seq 400000 >in; confined cat <in | cmp - in && cat in | confined cat /dev/stdin | cmp - "
	  "in"
	  " && echo same",
	  "same\n" },
	{ "what the command does not read stays unread", "",
	  "seq 100000 >in; take() { confined true; confined head -c 200000 >got; confined sh -c"
	  " 'read x; echo $x' >>got; cat >>got; cmp in got && echo same; }; take <in; cat in | "
	  "take",
	  "same\nsame\n" },
	{ "interactive I/O does not deadlock", "",
	  "coproc confined cat; for word in a b; do echo $word >&${COPROC[1]};"
	  " read -r reply <&${COPROC[0]}; echo $reply; done",
	  "a\nb\n" },
	{ "the file behind stdin cannot be changed", "",
	  "change='echo bad >&0; echo bad >/dev/stdin; truncate -s0 /dev/stdin; chmod 0 "
	  "/dev/stdin';"
	  "echo kept >f; chmod 644 f; confined sh -c \"$change\" <>f 2>&-; stat -c %a f; cat f;"
	  "echo kept | { confined sh -c \"$change\" 2>&-; cat; };"
	  "confined sh -c 'test -p /dev/stdin && cat && echo empty' </dev/null",
	  "644\nkept\nkept\nempty\n" },
	{ "a directory or a write-only pipe as stdin runs nothing", "",
	  "confined echo ran <.; echo $?; confined echo ran 0> >(cat); echo $?",
	  "avp-run: cannot read stdin: Is a directory\n126\n"
	  "avp-run: cannot read stdin: Bad file descriptor\n126\n" },
	{ "a read error is not end of input", "",
	  "python3 -c 'import os, socket, sys; ours, peer = socket.socketpair(); ours.send(b\"x\");"
	  " peer.close(); os.dup2(ours.fileno(), 0); os.execv(sys.argv[1], sys.argv[1:])'"
	  " $run $bundle test --set workspace=ws -- sh -c 'cat && echo ended'; echo $?",
	  "avp-run: cannot read stdin: Connection reset by peer\n125\n" },
	{ "the write-only stdin of nohup fails only a command that reads it", "",
	  "confined echo ran 0>/dev/null; confined head -c1 0>/dev/null",
	  "ran\nhead: error reading 'standard input': Bad file descriptor\n" },
	{ "a background job reads its terminal once it is in the foreground", "",
	  "echo 'set -m; $run $bundle test --set workspace=ws -- sh -c \": >up; head -1 >got\" &"
	  " until test -e ws/up; do sleep 0.01; done; sleep 0.3; fg' >job;"
	  "echo typed | script -qc 'bash job' /dev/null >screen; cat ws/got",
	  "typed\n" },
	{ "a terminal is relayed and never held", "",
	  "export -f confined launch; echo typed | SHELL=/bin/bash script -qc \"confined sh -c"
	  " 'read x; test -t 0 -o -t 1 -o -t 2 || echo got \\$x >/dev/stderr'\" /dev/null | grep "
	  "got",
	  "got typed\r\n" },

	{ "signals are forwarded", "",
	  "for name in HUP INT QUIT TERM USR1 USR2 WINCH; do rm -f ws/up;" BACKGROUND
	  "-- bash -c \"trap 'echo $name; exit 7' $name; : >up; sleep 20 & wait\" 2>err &"
	  " wait_until 'test -e ws/up'; kill -$name $!; wait $!; echo $?; done",
	  "HUP\n7\nINT\n7\nQUIT\n7\nTERM\n7\nUSR1\n7\nUSR2\n7\nWINCH\n7\n" },
	{ "an interrupt reaches the shell's foreground command", "",
	  BACKGROUND "-- bash -c 'sh -c \": >up; exec sleep 20\"; echo went on' &"
		     "wait_until 'test -e ws/up'; kill -INT $!; wait $!; echo $?",
	  "130\n" },
	{ "the command starts with no signal ignored or blocked", "allow read on \"/proc\"",
	  "env --ignore-signal --block-signal $run $bundle test --set workspace=ws --"
	  " grep -c '^Sig[BI].*\\s0*$' /proc/self/status",
	  "2\n" },
	{ "nohup still works", "",
	  "nohup $run $bundle test --set workspace=ws -- sh -c ': >up; until test -e go; do sleep "
	  "0.01;"
	  " done; echo lived' & wait_until 'test -e ws/up'; kill -HUP $!; sleep 0.1; : >ws/go; "
	  "wait",
	  "lived\n" },
	{ "a signal ends a call whose reader has stopped", "limit time none",
	  "mkfifo stuck; exec 5<>stuck;" BACKGROUND
	  "-- sh -c 'head -c 70000 /dev/zero; : >up; exec sleep 20' >stuck &"
	  "wait_until 'test -e ws/up'; kill $!; wait $!; echo $?",
	  "143\n" },
	{ "killing avp-run kills the command's whole group", "",
	  BACKGROUND
	  "-- sh -c '(sleep 100 & echo $! >orphan); echo $$ >main; exec sleep 100' & disown;"
	  "wait_until 'test -s ws/main'; kill -KILL $!;" WAIT_FOR_EXIT("ws/main")
		  WAIT_FOR_EXIT("ws/orphan") "echo gone",
	  "gone\n" },
	{ "orphans in nested sessions are killed at exit", "allow syscall setsid",
	  "echo 'echo $$ >>pids; test $1 = 0 || setsid sh orphan $(($1 - 1)) & exec sleep 100' "
	  ">ws/orphan;"
	  "touch ws/pids; confined sh -c 'setsid sh orphan 9 & until test $(wc -l <pids) = 10; do"
	  " sleep 0.01; done'; for pid in $(cat ws/pids); do test -e /proc/$pid || echo -n x; done",
	  "avp-run: killed 10 idle processes that outlived the command\nxxxxxxxxxx" },
	{ "children inherited from the shell are not orphans", "",
	  "$run $bundle test --set workspace=ws -- echo hi > >(sleep 0.2; cat >log);"
	  "wait_until 'test -s log'; cat log;"
	  "(sleep 20 & echo $! >other; exec " BACKGROUND "-- sh -c ': >up; exec sleep 20') &"
	  "wait_until 'test -e ws/up'; kill $!; wait $!; echo $?; kill $(cat other) && echo lived",
	  "hi\n143\nlived\n" },
	{ "the supervisor cannot be read, traced or signalled",
	  "allow read on \"/proc\"\nallow syscall ptrace",
	  "confined sh -c \"$probe read /proc/\\$\\$/environ; $probe read /proc/\\$PPID/environ;"
	  " $probe syscall ptrace 0x4206 \\$PPID; $probe signal \\$PPID 0\" | cut -d' ' -f1",
	  "ok\nEACCES\nEPERM\nEPERM\n" },
};

int main(void)
{
	ROW_TESTS(tests, sessions, check_session);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
