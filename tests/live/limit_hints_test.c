/* A resource limit is named even when the command does not die of it. */
#include "tests/support/scripts.h"

#define FILE_SIZE "limit file_size 4096"
#define FULL_FILE \
	"the file_size limit of 4096 bytes was reached, so the file 'big' may be truncated\n"
#define FILE_SIZE_HINT "avp-run: the file_size limit of 4096 bytes may be the cause of "

static const struct session sessions[] = {
	{ "a command that ignores SIGXFSZ", FILE_SIZE,
	  "run_call 'python3 -c \"open(\\\"big\\\", \\\"wb\\\").write(bytes(99999))\"'",
	  "1\navp-run: " FULL_FILE },
	{ "a child whose failure the command hides", FILE_SIZE,
	  "run_call 'exec 2>&-; mkdir -p a/b; yes >a/b/big; true'", "0\navp-run: " FULL_FILE },
	{ "a command that dies of SIGXFSZ", FILE_SIZE, "run_call 'exec yes >big'",
	  "125\navp-run: stopped at the file_size limit; " FULL_FILE },
	{ "an append that writes nothing", FILE_SIZE,
	  "seq 9999 >ws/big; run_call 'trap \"\" XFSZ; seq 99999 >&2; echo x >>big; true'",
	  "0\n" FILE_SIZE_HINT "'File too large'\n" },
	{ "a shell's status for SIGXFSZ", FILE_SIZE,
	  "run_call 'exec 2>&-; truncate -s 1M big; exit $?'",
	  "153\n" FILE_SIZE_HINT "signal 25 (File size limit exceeded)\n" },
	{ "an orphan that dies of SIGXFSZ", FILE_SIZE,
	  "run_call '(while kill -0 $$ 2>&-; do :; done; exec truncate -s 1M big) &'",
	  "0\n" FILE_SIZE_HINT "signal 25 (File size limit exceeded)\n" },
	{ "smaller and older files are not reported", FILE_SIZE,
	  "truncate -s 4096 ws/old; sleep 0.1;"
	  "run_call 'head -c 4095 /dev/zero | tee a b c; echo File too large; exit 1'",
	  "1\n" },
	{ "a limit that is not set is not reported", "limit file_size none",
	  "run_call 'echo File too large >&2; exit 153'", "153\n" },
	{ "the merged output of a successful command is not reported", FILE_SIZE,
	  "confined echo File too large", "File too large\n" },
	{ "open_files", "limit open_files 16", "run_call 'paste $(yes /dev/null | head -20)'",
	  "1\navp-run: the open_files limit of 16 may be the cause of 'Too many open files'\n" },
	{ "memory", "limit memory 256MiB", "run_call 'python3 -c \"bytearray(1 << 30)\"'",
	  "1\navp-run: the memory limit of 268435456 bytes may be the cause of 'MemoryError'\n" },
	{ "an error name inside another word is not reported", "limit memory 256MiB",
	  "run_call 'echo memoryerror InMemoryErrorLog BAD_ALLOC >&2; exit 1'", "1\n" },
	{ "stack", "limit stack 256KiB", "run_call 'f() { f; }; f'",
	  "139\navp-run: the stack limit of 262144 bytes may be the cause of signal 11 "
	  "(Segmentation fault)\n" },
	{ "processes", "limit processes 1", "run_call 'exec dash -c \"true | true\"'",
	  "2\navp-run: the processes limit of 1 may be the cause of 'Cannot fork'\n" },
	{ "cpu_time with SIGXCPU ignored", "limit cpu_time 1s",
	  "run_call 'trap \"\" XCPU; while :; do :; done'; run_call 'kill -KILL $$'",
	  "137\navp-run: the cpu_time limit of 1 s may be the cause of signal 9 (Killed)\n137\n" },
};

int main(void)
{
	set_session_library("limit_hints.sh");
	ROW_TESTS(tests, sessions, check_session);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
