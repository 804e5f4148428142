/* Processes that outlive the command: active ones finish, and the rest are killed and counted. */
#include "tests/support/scripts.h"

#define SORT_LINES "seq 200000 > >(sort >out)"
#define SPIN "while :; do :; done"
#define ONE_IDLE "avp-run: killed 1 idle process that outlived the command\n"
#define ONE_ACTIVE \
	"killed 1 background process that outlived the command while still working, so output " \
	"may be incomplete\n"

static const struct session sessions[] = {
	{ "a process substitution finishes", "", "run_call '" SORT_LINES "'; wc -l <ws/out",
	  "exited 0 0\n200000\n" },
	{ "it finishes under a separate supervisor", "allow syscall setsid",
	  "run_call 'seq 200000 > >(setsid sort >out); exit 3'; wc -l <ws/out",
	  "exited 3 0\n200000\n" },
	{ "it finishes after the command crashes", "",
	  "run_call '" SORT_LINES "; kill -KILL $$'; wc -l <ws/out", "signaled 137 0\n200000\n" },
	{ "it finishes while traced", "",
	  "$avpc run --why $policy test --set workspace=ws -- bash -c 'seq 9000 > >(sort >out)' "
	  "2>err;"
	  "wc -l <ws/out",
	  "9000\n" },
	{ "a pipeline of grandchildren finishes", "",
	  "run_call 'seq 200000 > >(cat | sort | cat | cat >out; :)'; wc -l <ws/out",
	  "exited 0 0\n200000\n" },
	{ "a thread finishes while the main thread sleeps", "",
	  "run_call 'python3 -c \"import os, threading\n"
	  "def write(): os.write(pipe[1], b\\\"x\\\"); print(sum(range(3000000)))\n"
	  "pipe = os.pipe()\n"
	  "os.read(pipe[0], 1) if os.fork() else threading.Thread(target=write).start()\"'",
	  "4499998500000\nexited 0 0\n" },
	{ "a sleeping process with unread input finishes", "",
	  "run_call 'echo data > >(sleep 0.2; cat >out)'; cat ws/out", "exited 0 0\ndata\n" },
	{ "a reader finishes although an idle process holds its pipe", "",
	  "run_call 'exec > >(gzip >out.gz); seq 5; sleep 100 &'; zcat ws/out.gz | wc -l",
	  ONE_IDLE "exited 0 1\n5\n" },
	{ "it finishes if that process ignores SIGTERM", "",
	  "run_call 'exec > >(gzip >out.gz); seq 5; trap \"\" TERM; sleep 100 &';"
	  "zcat ws/out.gz | wc -l",
	  ONE_IDLE "exited 0 1\n5\n" },
	{ "an idle pipeline gets no grace period", "",
	  "run_call 'sleep 100 | cat &'; (( $(get_duration_ms) < 1900 )) && echo prompt",
	  ONE_IDLE "exited 0 1\nprompt\n" },
	{ "a reader that sleeps after its last read finishes", "",
	  "run_call 'seq 5 > >(while read l; do sleep .1 </dev/null; echo $l; done >out)';"
	  "wc -l <ws/out",
	  "exited 0 0\n5\n" },
	{ "a reader that never exits is reported", "",
	  "run_call ': > >(echo $BASHPID >pid; exec sleep 100)'; test -e /proc/$(<ws/pid) || echo "
	  "gone",
	  "avp-run: " ONE_ACTIVE "exited 0 1\ngone\n" },
	{ "a process that waits for a slow reader finishes", "",
	  "confined bash -c 'seq 100000 &' | (sleep 0.5; wc -l)", "100000\n" },
	{ "mediated calls are still served", "",
	  "run_call 'seq 200000 > >(sort >out; chmod 600 out)'; stat -c %a ws/out",
	  "exited 0 0\n600\n" },
	{ "a runnable process that gets no CPU finishes", "",
	  "taskset -cp $(cut -d' ' -f39 /proc/$$/stat) $$ >/dev/null;"
	  "timeout 0.5 sh -c '" SPIN "' &"
	  "run_call 'chrt --idle 0 sh -c \"echo done >out\" &'; cat ws/out; wait",
	  "exited 0 0\ndone\n" },

	{ "idle processes are counted, and get no grace period", "",
	  "echo unread | run_call 'sleep 100 <&0 & (sleep 100; :) & exit 4';"
	  "(( $(get_duration_ms) < 1900 )) && echo prompt",
	  "avp-run: killed 3 idle processes that outlived the command\nexited 4 3\nprompt\n" },
	{ "the message waits for a slow reader", "",
	  "confined bash -c 'head -c 65536 /dev/zero; sleep 100 &' 2>&1 | (sleep 0.6; tr -d '\\0')",
	  ONE_IDLE },
	{ "but not beyond the time limit", "limit time 1s",
	  "mkfifo full; exec 5<>full; head -c 65536 /dev/zero >&5; confined sh -c 'sleep 100 &' "
	  "2>full; echo $?",
	  "0\n" },
	{ "nor indefinitely without a time limit", "",
	  "mkfifo full; exec 5<>full; timeout -s KILL 8 $run $bundle test --set workspace=ws"
	  " -- sh -c 'head -c 62000 /dev/zero >&2; sleep 100 &' 2>full; echo $?;"
	  "timeout 5 head -n1 <&5 | tr -d '\\0'",
	  "0\n" ONE_IDLE },
	{ "the status line waits for a slow reader", "",
	  "mkfifo full; exec 5<>full; head -c 65536 /dev/zero >&5;"
	  "$run $bundle test --set workspace=ws --status-fd 6 -- true 6>full & sleep 3;"
	  "timeout 20 head -n1 <&5 | tr -d '\\0' | cut -d, -f1",
	  "{\"outcome\":\"exited\"\n" },
	{ "SIGTERM comes first, and its handler finishes", "",
	  "mkfifo ws/fifo; run_call '(trap \"seq 99999 >out; exit\" TERM; read <>fifo) &';"
	  "wc -l <ws/out",
	  ONE_IDLE "exited 0 1\n99999\n" },
	{ "SIGKILL follows", "",
	  "run_call 'trap \"\" TERM; sleep 100 & echo $! >pid'; test -e /proc/$(<ws/pid) || echo "
	  "gone",
	  ONE_IDLE "exited 0 1\ngone\n" },
	{ "a process that never finishes is reported", "",
	  "run_call 'trap \"\" TERM; " SPIN
	  " & echo $! >pid'; test -e /proc/$(<ws/pid) || echo gone",
	  "avp-run: " ONE_ACTIVE "exited 0 1\ngone\n" },
	{ "the time limit holds", "limit time 1s", "run_call '" SPIN " &'",
	  "avp-run: stopped at the time limit of 1000 ms; " ONE_ACTIVE "time_limit 124 1\n" },
	{ "the output limit holds", "limit output 100000",
	  "confined bash -c 'yes &' 2>err | wc -c; echo ${PIPESTATUS[0]}", "100000\n125\n" },
	{ "a signal cancels the grace period", "",
	  "$run $bundle test --set workspace=ws --status-fd 3 -- bash -c"
	  " '(while kill -0 $$ 2>&-; do :; done; : >up; " SPIN ") &' 3>status &"
	  "wait_until 'test -e ws/up'; kill $!; wait; print_outcome",
	  "avp-run: " ONE_ACTIVE "canceled 137 1\n" },
};

static const struct session namespace_sessions[] = {
	{ "it finishes in a PID namespace", "extends dev_tools",
	  "run_call '" SORT_LINES "'; wc -l <ws/out", "exited 0 0\n200000\n" },
	{ "it finishes on a terminal", "extends dev_tools",
	  "run_on_terminal 'test -t 0 && " SORT_LINES "'; wc -l <ws/out", "200000\n" },
	{ "the session leader is not counted", "extends dev_tools", "run_on_terminal 'sleep 100 &'",
	  "avp-run: killed 1 idle process that outlived the command\r\n" },
	{ "a process that /proc hides is counted", "extends dev_tools",
	  "run_call 'python3 -c \"import ctypes, os, time\n"
	  "ctypes.CDLL(None).prctl(4, 0) # PR_SET_DUMPABLE\n"
	  "os.fork() or time.sleep(100)\"' 2>err",
	  "exited 0 1\n" },
};

int main(void)
{
	set_session_library("orphans.sh");
	ROW_TESTS(tests, sessions, check_session);
	ROW_TESTS(namespace_tests, namespace_sessions, check_session_in_namespaces);
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(namespace_tests, nullptr, nullptr);
}
