/* Port rules, socket files and scopes, against servers on loopback. */
#include "tests/live/probe_fixture.h"

#define CONNECT_TCP "allow connect tcp %tcp"
#define BIND_TCP "allow bind tcp %free"
#define CONNECT_UDP "allow connect udp %udp"
#define BIND_UDP "allow bind udp %free"
#define CONNECT_FILE "allow connect on \"%servers/stream\""
#define BIND_FILE "allow bind on \"%outside\""

static const struct probe_row rows[] = {
	{ "connects to the port", "connect tcp 127.0.0.1:%tcp", .expected = "ok",
	  .rules = CONNECT_TCP },
	{ "connects by IPv4 in IPv6", "connect tcp [::ffff:127.0.0.1]:%tcp", .expected = "ok",
	  .rules = CONNECT_TCP },
	{ "not to another port", "connect tcp 127.0.0.1:%other_tcp", .expected = "EACCES connect",
	  .rules = CONNECT_TCP },
	{ "not to another port by IPv6", "connect tcp [::1]:%other_tcp",
	  .expected = "EACCES connect", .rules = CONNECT_TCP, .host_may_lack = true },
	{ "a range", "connect tcp 127.0.0.1:%tcp", .expected = "ok",
	  .rules = "allow connect tcp 1..2, %tcp..65535" },
	{ "any port", "connect tcp 127.0.0.1:%other_tcp", .expected = "ok",
	  .rules = "allow connect tcp any" },
	{ "any but one", "connect tcp 127.0.0.1:%tcp", .expected = "EACCES connect",
	  .rules = "allow connect tcp any; deny connect tcp %tcp" },
	{ "the rest of any", "connect tcp 127.0.0.1:%other_tcp", .expected = "ok",
	  .rules = "allow connect tcp any; deny connect tcp %tcp" },
	{ "TCP opens no UDP", "send udp 127.0.0.1:%udp", .expected = "EPERM socket",
	  .rules = CONNECT_TCP },
	{ "TCP opens no local socket", "connect unix %servers/stream", .expected = "EPERM socket",
	  .rules = CONNECT_TCP },
	{ "no MPTCP", "connect mptcp 127.0.0.1:%other_tcp", .expected = "EPERM socket",
	  .rules = CONNECT_TCP, .host_may_lack = true },
	{ "no MPTCP by the upper half",
	  "syscall socket AF_INET SOCK_STREAM IPPROTO_MPTCP|0x100000000",
	  .expected = "EPROTONOSUPPORT socket", .rules = "allow syscall socket", .landlock_abi = 10,
	  .host_may_lack = true },
	{ "no MPTCP when sockets are open", "connect mptcp 127.0.0.1:%tcp",
	  .expected = "EPROTONOSUPPORT socket", .rules = "allow syscall @socket",
	  .landlock_abi = 10, .host_may_lack = true },
	{ "no Fast Open", "fast-open 127.0.0.1:%other_tcp", .expected = "EOPNOTSUPP sendto",
	  .rules = CONNECT_TCP, .host_may_lack = true },
	{ "connect does not bind", "bind tcp 127.0.0.1:%free", .expected = "EACCES bind",
	  .rules = "allow connect tcp %free; allow syscall bind" },

	{ "listens on the port", "listen tcp 127.0.0.1:%free", .expected = "ok",
	  .rules = BIND_TCP },
	{ "not on another port", "listen tcp 127.0.0.1:%free", .expected = "EACCES bind",
	  .rules = "allow bind tcp 1" },
	{ "not on a port of the kernel's choice", "listen tcp 127.0.0.1:0",
	  .expected = "EACCES bind", .rules = BIND_TCP },
	{ "port 0 allows that", "listen tcp 127.0.0.1:0", .expected = "ok",
	  .rules = "allow bind tcp 0" },
	{ "no listening without bind", "listen-unbound AF_INET", .expected = "EACCES listen",
	  .rules = BIND_TCP },
	{ "nor by IPv6", "listen-unbound AF_INET6", .expected = "EACCES listen", .rules = BIND_TCP,
	  .host_may_lack = true },
	{ "nor for a client", "listen-unbound AF_INET", .expected = "EACCES listen",
	  .rules = "allow connect tcp %tcp; allow syscall listen" },
	{ "bind does not connect", "connect tcp 127.0.0.1:%tcp", .expected = "EACCES connect",
	  .rules = "allow bind tcp %tcp; allow syscall connect" },

	{ "sends UDP to the port", "send udp 127.0.0.1:%udp", .expected = "ok",
	  .rules = CONNECT_UDP, .landlock_abi = 10 },
	{ "connects UDP to the port", "connect udp 127.0.0.1:%udp", .expected = "ok",
	  .rules = CONNECT_UDP, .landlock_abi = 10 },
	{ "sends to no other", "send udp 127.0.0.1:%other_udp", .expected = "EACCES sendto",
	  .rules = CONNECT_UDP, .landlock_abi = 10 },
	{ "connects to no other", "connect udp 127.0.0.1:%other_udp", .expected = "EACCES connect",
	  .rules = CONNECT_UDP, .landlock_abi = 10 },
	{ "UDP opens no TCP", "connect tcp 127.0.0.1:%tcp", .expected = "EPERM socket",
	  .rules = CONNECT_UDP, .landlock_abi = 10 },
	{ "binds the UDP port", "bind udp 127.0.0.1:%free", .expected = "ok", .rules = BIND_UDP,
	  .landlock_abi = 10 },
	{ "binds no other", "bind udp 127.0.0.1:%free", .expected = "EACCES bind",
	  .rules = "allow bind udp 1", .landlock_abi = 10 },
	{ "a new kernel keeps a waived claim", "send udp 127.0.0.1:%other_udp",
	  .expected = "EACCES sendto", .rules = "allow connect udp %udp; waive udp_ports",
	  .landlock_abi = 10 },

	{ "connects to the socket file", "connect unix %servers/stream", .expected = "ok",
	  .rules = CONNECT_FILE, .landlock_abi = 9 },
	{ "sends to one beneath a directory", "send unix-datagram %servers/datagram",
	  .expected = "ok", .rules = "allow connect on \"%servers\"", .landlock_abi = 9 },
	{ "not to another file", "connect unix %servers/stream", .expected = "EACCES connect",
	  .rules = "allow connect on \"%outside\"", .landlock_abi = 9 },
	{ "sends to no other file", "send unix-datagram %servers/datagram",
	  .expected = "EACCES sendto", .rules = CONNECT_FILE, .landlock_abi = 9 },
	{ "nor from a pair", "pair-send %servers/datagram", .expected = "EACCES sendto",
	  .rules = "allow syscall socketpair", .landlock_abi = 9 },
	{ "write is not connect", "connect unix %servers/stream", .expected = "EACCES connect",
	  .rules = "allow read, write on \"%servers\"; allow connect on \"%outside\"",
	  .landlock_abi = 9 },
	{ "serves a socket file", "listen unix %outside/new", .expected = "ok", .rules = BIND_FILE,
	  .landlock_abi = 9 },
	{ "serves none elsewhere", "listen unix %inside/new", .expected = "EACCES bind",
	  .rules = BIND_FILE, .landlock_abi = 9 },

	{ "abstract sockets are scoped", "connect unix %abstract", .expected = "EPERM connect",
	  .rules = CONNECT_FILE, .landlock_abi = 9 },
	{ "abstract sockets can be allowed", "connect unix %abstract", .expected = "ok",
	  .rules = "allow connect on \"%servers\"; allow abstract_socket outside",
	  .landlock_abi = 9 },
	{ "abstract sockets can be denied again", "connect unix %abstract",
	  .expected = "EPERM connect",
	  .rules = "allow connect on \"%servers\"; allow abstract_socket outside; deny "
		   "abstract_socket outside",
	  .landlock_abi = 9 },
	{ "signals can be allowed", "signal %peer SIGCONT", .expected = "ok",
	  .rules = "allow signal outside" },
	{ "signals can be denied again", "signal %peer SIGCONT", .expected = "EPERM kill",
	  .rules = "allow signal outside; deny signal outside" },
};

int main(void)
{
	ROW_TESTS(tests, rows, run_probe_row);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
