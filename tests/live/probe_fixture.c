#include "tests/live/probe_fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/buffer.h"

/* Returns the socket, or -1 if the address is taken or its family is missing. */
static int start_socket_server(int type, const void *address, socklen_t size)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, type | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, address, size) < 0) {
		close(fd);
		return -1;
	}
	if (type == SOCK_STREAM)
		assert_int_equal(listen(fd, 1024), 0);
	return fd;
}

static const char *open_loopback_port(int type, bool keep_serving)
{
	struct sockaddr_in ipv4 = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(ipv4);
	int fd = start_socket_server(type, &ipv4, size);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&ipv4, &size), 0);
	struct sockaddr_in6 ipv6 = { AF_INET6, ipv4.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	if (!keep_serving)
		close(fd);
	else if (start_socket_server(type, &ipv6, sizeof(ipv6)) < 0)
		assert_int_not_equal(errno, EADDRINUSE);
	return FORMAT("%u", ntohs(ipv4.sin_port));
}

static int datagram_server = -1;

static const char *serve_locally(int type, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", name);
	if (name[0] == '@')
		address.sun_path[0] = '\0';
	int fd = start_socket_server(type, &address,
				     offsetof(struct sockaddr_un, sun_path) + strlen(name));
	assert_true(fd >= 0);
	datagram_server = type == SOCK_DGRAM ? fd : datagram_server;
	if (name[0] != '@')
		assert_int_equal(chown(name, get_test_user(), -1), 0);
	return name;
}

void probe_fixture_drain(void)
{
	while (recv(datagram_server, nullptr, 0, MSG_DONTWAIT) >= 0)
		continue;
}

static const char *serve_socket_files(void)
{
	const char *directory = create_scratch_directory();
	serve_locally(SOCK_STREAM, FORMAT("%s/stream", directory));
	serve_locally(SOCK_DGRAM, FORMAT("%s/datagram", directory));
	return directory;
}

/* The process reads a pipe, and so exits when the test program does. */
static const char *start_peer_process(void)
{
	int parent_pipe[2];
	assert_int_equal(pipe2(parent_pipe, O_CLOEXEC), 0);
	assert_int_equal(fcntl(parent_pipe[0], F_SETFD, 0), 0);
	struct run_result started =
		RUN_WITH((struct run_options){ .unprivileged = true }, "bash", "-c",
			 FORMAT("cat <&%d >/dev/null 2>&1 & printf %%s $!", parent_pipe[0]));
	assert_status(started, 0);
	close(parent_pipe[0]);
	return started.out;
}

struct placeholder {
	const char *name, *value;
};

typedef LIST(struct placeholder) placeholder_list;

/* Created once, because no probe modifies them. */
static placeholder_list get_shared_placeholders(void)
{
	static placeholder_list list;
	if (list.count > 0)
		return list;
	const struct placeholder made[] = {
		{ "%peer", start_peer_process() },
		{ "%tcp", open_loopback_port(SOCK_STREAM, true) },
		{ "%other_tcp", open_loopback_port(SOCK_STREAM, true) },
		{ "%udp", open_loopback_port(SOCK_DGRAM, true) },
		{ "%other_udp", open_loopback_port(SOCK_DGRAM, true) },
		{ "%servers", serve_socket_files() },
		{ "%abstract", serve_locally(SOCK_STREAM, FORMAT("@avpol-test-%d", getpid())) },
	};
	for (size_t i = 0; i < ARRAY_LEN(made); i++)
		PUSH(get_test_arena(), &list, made[i]);
	return list;
}

static const char *replace_placeholder(const char *text, struct placeholder placeholder)
{
	for (const char *found; (found = strstr(text, placeholder.name));)
		text = FORMAT("%.*s%s%s", (int)(found - text), text, placeholder.value,
			      found + strlen(placeholder.name));
	return text;
}

const char *probe_fixture_expand(const struct probe_fixture *fixture, const char *text)
{
	placeholder_list shared = get_shared_placeholders();
	FOR_EACH(placeholder, &shared)
		text = replace_placeholder(text, *placeholder);
	text = replace_placeholder(text, (struct placeholder){ "%free", fixture->free_port });
	text = replace_placeholder(text, (struct placeholder){ "%inside", fixture->inside });
	return replace_placeholder(text, (struct placeholder){ "%outside", fixture->outside });
}

static const char *create_populated_directory(void)
{
	const char *directory = create_scratch_directory(),
		   *inner = FORMAT("%s/directory", directory);
	if (setxattr(write_file(directory, "file", "text\n"), "user.mark", "x", 1, 0) < 0)
		assert_int_equal(errno, EOPNOTSUPP);
	assert_int_equal(chmod(write_file(directory, "script", "#!/bin/sh\n"), 0755), 0);
	assert_int_equal(mkdir(inner, 0755), 0);
	assert_int_equal(chown(inner, get_test_user(), -1), 0);
	return directory;
}

struct probe_fixture probe_fixture_create(void)
{
	/* The servers come first, so that none of them takes the free port. */
	get_shared_placeholders();
	struct probe_fixture fixture = { create_populated_directory(), create_populated_directory(),
					 open_loopback_port(SOCK_STREAM, false) };
	assert_int_equal(
		symlink(FORMAT("%s/file", fixture.outside), FORMAT("%s/way_out", fixture.inside)),
		0);
	return fixture;
}

static const char *take_snapshot(const struct probe_fixture *fixture)
{
	static const char *const paths[] = { "%inside", "%inside/file", "%outside", "%outside/file",
					     "%outside/directory" };
	struct buffer text = { .arena = get_test_arena() };
	for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
		struct stat status;
		assert_int_equal(lstat(probe_fixture_expand(fixture, paths[i]), &status), 0);
		buffer_format(&text, "%s %o %ld %ld %ld.%ld\n", paths[i], status.st_mode,
			      status.st_size, status.st_mtim.tv_sec, status.st_ctim.tv_sec,
			      status.st_ctim.tv_nsec);
	}
	return text.bytes;
}

static bool is_ok(const char *line)
{
	return strncmp(line, "ok", strlen("ok")) == 0;
}

/* Returns the part of the line that the expected value covers. */
static const char *trim_to_expected(const char *line, const char *expected)
{
	return strcmp(expected, "ok") == 0 && is_ok(line) ? "ok" : line;
}

static struct confined compile_row(const struct probe_row *row, const struct probe_fixture *fixture)
{
	static struct confined plain;
	if (!plain.bundle)
		plain = compile_sealed_call("");
	struct confined confinement =
		row->rules ? compile_sealed_call(probe_fixture_expand(fixture, row->rules)) : plain;
	confinement.workspace = fixture->inside;
	return confinement;
}

void run_probe_row(void **state)
{
	const struct probe_row *row = *state;
	require_landlock_abi(row->landlock_abi ? row->landlock_abi : 6);
	struct probe_fixture fixture = probe_fixture_create();
	struct confined confinement = compile_row(row, &fixture);
	const char *command = probe_fixture_expand(&fixture, row->command);
	const char *expected = probe_fixture_expand(&fixture, row->expected);

	const char *before = take_snapshot(&fixture), *line = run_avp_probe(&confinement, command);
	if (!is_ok(expected) && !is_ok(line)) {
		assert_string_equal(take_snapshot(&fixture), before);
		const char *control = run_avp_probe(nullptr, command);
		const char *expected_control = row->control ? row->control : "ok";
		if (row->host_may_lack && !is_ok(control))
			SKIP("even unconfined, this host gives %s", control);
		assert_string_equal(trim_to_expected(control, expected_control), expected_control);
	}
	assert_string_equal(trim_to_expected(line, expected), expected);
}
