#include "tests/bench/generated_policies.h"

#include <sys/stat.h>

#include "base/buffer.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static const char *const extras[] = { "job_control", "file_watching", "executable_workspace",
				      "https",	     "shared_proc",   "terminal_control" };
static const char *const rare_calls[] = { "setsid", "setpgid", "inotify_init1", "mq_open",
					  "shmget", "semget",  "keyctl",	"syslog" };

static void add_team(struct buffer *text, size_t team, unsigned revision, const char *typo)
{
	struct random random = { team };
	buffer_format(text,
		      "# What team %1$zu builds and serves.\n"
		      "let shelves%1$zu = \"/srv/team%1$zu/models\", \"/srv/team%1$zu/fonts\"\n"
		      "profile team%1$zu extends %2$s, %3$s {\n"
		      "    param cache%1$zu path = \"/var/cache/team%1$zu\"\n"
		      "    allow read on $shelves%1$zu%4$s optional\n"
		      "    allow read, write on $cache%1$zu / \"objects\" optional\n",
		      team, team % 4 ? FORMAT("team%zu", team - 1) : "sealed_call",
		      RANDOM_ITEM(&random, extras), typo);
	for (size_t i = 0; i < 12; i++)
		buffer_format(text, "    allow %s on \"/data/team%zu/set%zu/part%u\" optional\n",
			      i % 3 ? "read" : "read, write", team, i,
			      (unsigned)random_below(&random, 100));
	buffer_format(text,
		      "    allow connect tcp %1$zu, %2$zu..%3$zu\n"
		      "    allow syscall %4$s%5$s\n"
		      "    allow syscall ioctl where request in { %6$#zx, %7$#zx }\n"
		      "    deny syscall ftruncate where length > %8$zu with EFBIG\n"
		      "    env TEAM_%9$zu = \"on\"\n"
		      "    limit time %10$zus\n"
		      "    assert cannot write \"/srv/team%9$zu/models\"\n"
		      "    assert can connect tcp %1$zu\n"
		      "    assert cannot syscall ptrace\n",
		      5000 + team, 20000 + 8 * team, 20003 + 8 * team,
		      RANDOM_ITEM(&random, rare_calls), typo, 0x40046200 + team,
		      0x80086300 + 3 * team, (team + 1) << 20, team, 10 + team);
	if (revision && team % 10 == 0)
		buffer_format(text, "    allow read on \"/home\"; allow syscall personality\n");
	buffer_format(text, "}\n\n");
}

static const char *format_profiles(size_t scale, unsigned revision, const char *typo)
{
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text, "avpol 1\nuse \"std/tools\"\n\n");
	for (size_t team = 0; team < 20 * scale; team++)
		add_team(&text, team, revision, typo);
	return text.bytes;
}

const char *generate_profiles(size_t scale, unsigned revision)
{
	return format_profiles(scale, revision, "");
}

const char *generate_profiles_with_typos(size_t scale)
{
	return format_profiles(scale, 0, "x");
}

static void add_service(struct buffer *text, size_t number, size_t count, unsigned revision)
{
	struct random random = { number };
	buffer_format(text,
		      "secret key%1$zu generated; volume store%1$zu\n"
		      "container service%1$zu {\n"
		      "    image \"company/service%1$zu:1\"; command \"/serve\", \"--quiet\"\n"
		      "    listen %2$zu; ready on %2$zu; holds key%1$zu\n"
		      "    mount store%1$zu at \"/store\" writable\n"
		      "    limit memory %3$zuMiB\n"
		      "}\n",
		      number, 9000 + number, 128 + number);
	for (size_t i = 0; i < 3U + (revision && number % 10 == 0); i++)
		buffer_format(text, "allow service%zu -> service%zu\n", number,
			      (number + 1 + 4 * i + random_below(&random, 4)) % count);
	if (number % 4 == 0)
		buffer_format(text, "allow service%zu -> door.proxy\n", number);
	buffer_format(text, "assert only service%1$zu holds key%1$zu\n", number);
}

static void add_sandbox(struct buffer *text, size_t number, unsigned revision)
{
	buffer_format(text,
		      "sandbox box%1$zu {\n"
		      "    image \"company/tools:1\"; outbox csv\n"
		      "    mount \"./sets/%1$zu\" at \"/set\"\n"
		      "    tool bash runs \"/bin/bash\", \"-c\" as sealed_call { %2$s }\n"
		      "    tool count runs \"/usr/bin/wc\" as sealed_call {\n"
		      "        input files texts \"The files of set %1$zu.\"\n"
		      "        limit time %3$zus\n"
		      "        deny syscall ftruncate where length > %4$zu with EFBIG\n"
		      "    }\n"
		      "}\n"
		      "allow service%5$zu -> box%1$zu\n"
		      "assert box%1$zu cannot reach internet\n",
		      number, revision && number % 10 == 0 ? "allow syscall setsid" : "",
		      5 + number, (number + 1) << 20, 2 * number);
}

const char *generate_deployment(size_t scale, unsigned revision)
{
	struct buffer text = { .arena = get_test_arena() };
	size_t services = 20 * scale;
	buffer_format(&text, "avpol 1\nuse \"std/call\"\n\ndeployment company {\n");
	for (size_t i = 0; i < services; i++)
		add_service(&text, i, services, revision);
	for (size_t i = 0; i < services / 2; i++)
		add_sandbox(&text, i, revision);
	buffer_format(
		&text,
		"kubernetes { runtime \"company/runtime:1\"; waive pids, noexec, inodes, logs, "
		"caller_hosts }\n");
	buffer_format(&text, "egress door {\n    allow public on 443\n");
	for (size_t i = 0; i < services; i += 4)
		buffer_format(&text,
			      "    hosts \"api%1$zu.example.com\", \"*.cdn%1$zu.example.org\" for "
			      "service%1$zu\n",
			      i);
	buffer_format(&text, "}\n}\n");
	return text.bytes;
}

const char *generate_monorepo_profile(size_t grants, const char *directory)
{
	struct buffer text = { .arena = get_test_arena() };
	const char *shelf = create_scratch_directory();
	buffer_format(&text, "avpol 1\nuse \"std/call\"\nprofile monorepo extends sealed_call {\n");
	for (size_t i = 0; i < grants; i++) {
		assert_int_equal(mkdir(FORMAT("%s/package%zu", shelf, i), 0755), 0);
		buffer_format(&text, "allow read on \"%s/package%zu\"\n", shelf, i);
	}
	for (size_t i = 0; i < grants / 10; i++) {
		write_file(directory, FORMAT("%zu.env", i), "KEY=1\n");
		buffer_format(&text, "deny read on $workspace / \"%zu.env\"\n", i);
	}
	buffer_format(&text, "}\n");
	return text.bytes;
}

const char *generate_seccomp_json(size_t scale)
{
	static const char *const calls[] = { "ioctl", "fcntl", "prctl", "setsockopt", "madvise" };
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text, "{\"defaultAction\": \"SCMP_ACT_ERRNO\", \"syscalls\": [\n"
			     "{\"names\": [\"read\", \"write\"], \"action\": \"SCMP_ACT_ALLOW\"}");
	for (size_t i = 0; i < 30 * scale; i++)
		buffer_format(&text,
			      ",\n{\"names\": [\"%s\"], \"action\": \"SCMP_ACT_ALLOW\", \"args\": ["
			      "{\"index\": 1, \"value\": %zu, \"op\": \"SCMP_CMP_EQ\"}, "
			      "{\"index\": 0, \"value\": %zu, \"op\": \"SCMP_CMP_%s\"}]}",
			      calls[i % ARRAY_LEN(calls)], 7 * i, 3 + i % 11, i % 2 ? "GE" : "EQ");
	buffer_format(&text, "]}\n");
	return text.bytes;
}
