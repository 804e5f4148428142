#include "tests/support/jobs.h"

#include <dirent.h>

#include "base/strings.h"
#include "tests/support/test.h"

#define C_PROGRAM "echo 'int main(void) { return 0; }' >a.c;"

const struct job jobs[] = {
	{ "asyncio", "python3", "/usr/bin/python3 asyncio_sleep.py", "", nullptr, nullptr },
	{ "a thread", "python3", "/usr/bin/python3 start_thread.py", "ran\n", nullptr, nullptr },
	{ "renaming and linking", "python3",
	  "mkdir a b; : >a/f;"
	  "/usr/bin/python3 -c \"import os; os.rename('a/f', 'b/f')\""
	  "; ln b/f a/g; ls a b",
	  "a:\ng\n\nb:\nf\n", nullptr, nullptr },
	{ "git", "git",
	  "git init -q; echo x >f; git add f; echo x >/dev/null;"
	  "git -c user.name=test -c user.email=test@example.com commit -qm first; git log "
	  "--format=%s",
	  "first\n", nullptr, nullptr },
	{ "timeout", "timeout", "timeout 0.1 sleep 5 || echo $?", "124\n", nullptr, nullptr },
	{ "reopening stderr", "bash",
	  "(echo hi >/dev/stderr) 2>&1; (echo log >/dev/stderr) 2>f; cat f", "hi\nlog\n", nullptr,
	  nullptr },
	{ "a process pool", "python3", "/usr/bin/python3 process_pool.py", "[1]\n",
	  "Permission denied", "shm" },
	{ "a fork server", "python3", "/usr/bin/python3 fork_server.py", "0\n",
	  "Operation not permitted", "local_sockets" },
	{ "a new session", "python3", "/usr/bin/python3 new_session.py", "",
	  "Operation not permitted", "job_control" },
	{ "/proc/self in a later process", "node",
	  "sh -ec 'node -p \"process.memoryUsage().rss > 0\"; true'", "true\n", "EACCES", "proc" },
	{ "network interfaces", "node", "node -p 'typeof os.networkInterfaces()'", "object\n",
	  "uv_interface_addresses", "loopback" },
	{ "a pseudo-terminal", "python3", "/usr/bin/python3 open_pty.py", "b'a\\n'\n",
	  "Permission denied", "pty" },
	{ "gcc", "gcc", C_PROGRAM "gcc a.c; ./a.out", "", "Permission denied",
	  "executable_workspace" },
	{ "make", "make", C_PROGRAM "printf 'check: a\\n\\t./a\\n' >Makefile; make -s", "",
	  "Permission denied", "executable_workspace" },
	{ "pip", "pip",
	  ". ./build_wheel.sh; /usr/bin/pip install -q --no-index -t site *.whl;"
	  "PYTHONPATH=site site/bin/greet",
	  "hello\n", "Permission denied", "executable_workspace" },
	{ "npm", "npm",
	  "echo '{ \"scripts\": { \"test\": \"./check\" } }' >package.json;"
	  "printf '#!/bin/sh\\necho passed\\n' >check; chmod +x check; "
	  "npm test --silent --no-update-notifier",
	  "passed\n", "Permission denied", "executable_workspace" },
};

int get_required_abi(const struct job *job)
{
	return strings_equal(job->opt_in, "local_sockets") ? 9 : 6;
}

const char *embed_job_files(const char *script)
{
	const char *result = script;
	DIR *directory = opendir(get_source_path("tests/scripts/jobs"));
	assert_non_null(directory);
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] != '.' && strstr(script, entry->d_name))
			result = FORMAT("cat >%s <<'END_OF_FILE'\n%sEND_OF_FILE\n%s", entry->d_name,
					load_script(FORMAT("jobs/%s", entry->d_name)), result);
	closedir(directory);
	return result;
}
