#include "tests/support/name_server.h"

#include <arpa/inet.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/support/network.h"

constexpr int ROW_LIMIT = 64;
constexpr int DNS_PORT = 53;

static struct counts {
	_Atomic unsigned all, of_row[ROW_LIMIT];
} *counts;

void start_name_server(const struct dns_record *rows)
{
	add_local_address(NAME_SERVER);
	start_name_server_at(NAME_SERVER, rows);
}

unsigned count_dns_queries(void)
{
	return counts->all;
}

static void add_answers(struct evdns_server_request *request, const char *addresses)
{
	const struct evdns_server_question *question = request->questions[0];
	char *address_list = FORMAT("%s", addresses);
	for (const char *token; (token = strsep(&address_list, " "));) {
		struct in6_addr address;
		if (question->type == EVDNS_TYPE_A && inet_pton(AF_INET, token, &address) == 1)
			evdns_server_request_add_a_reply(request, question->name, 1, &address, 60);
		if (question->type == EVDNS_TYPE_AAAA && inet_pton(AF_INET6, token, &address) == 1)
			evdns_server_request_add_aaaa_reply(request, question->name, 1, &address,
							    60);
	}
}

static void handle_query(struct evdns_server_request *request, void *context)
{
	const struct dns_record *rows = context, *row = rows;
	const struct evdns_server_question *question = request->questions[0];
	bool is_ipv4 = question->type == EVDNS_TYPE_A;
	counts->all += is_ipv4;
	if (strcasecmp(question->name, UNRESPONSIVE_NAME) == 0) {
		evdns_server_request_drop(request);
		return;
	}
	while (row->name && strcasecmp(row->name, question->name) != 0)
		row++;
	bool is_later = is_ipv4 && counts->of_row[row - rows]++ > 0 && row->later;
	if (row->name)
		add_answers(request, is_later ? row->later : row->addresses);
	evdns_server_request_respond(request, row->name ? DNS_ERR_NONE : DNS_ERR_NOTEXIST);
}

void start_name_server_at(const char *address, const struct dns_record *rows)
{
	struct sockaddr_in offset = { AF_INET, htons(DNS_PORT),
				      .sin_addr.s_addr = inet_addr(address) };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(fd, (struct sockaddr *)&offset, sizeof(offset)), 0);
	counts = mmap(nullptr, sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(fd, STDIN_FILENO);
		closefrom(STDERR_FILENO + 1);
		struct event_base *events = event_base_new();
		evdns_add_server_port_with_base(events, STDIN_FILENO, 0, handle_query,
						(void *)rows);
		_exit(event_base_dispatch(events));
	}
	close(fd);
}
