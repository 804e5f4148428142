#include "runtime/servers/egress/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/libavp/message.h"
#include "runtime/servers/egress/memory.h"

static const char usage[] =
	"usage: avp-egress [OPTION]... BUNDLE\n"
	"Serves the proxy, gates and relays of one container's bundle.\n"
	"\n"
	"  --address ADDRESS      listen there, and not on every IPv4 address\n"
	"  --socket DOOR=FD       serve that door on a socket that listens already\n"
	"  --client NAME=ADDRESS  that client connects from ADDRESS\n"
	"  --secrets DIRECTORY    instead of /run/secrets\n"
	"  --authorities FILE     instead of /avpol/authorities.pem\n"
	"  --resolv-conf FILE     instead of /etc/resolv.conf\n"
	"  --hosts FILE           instead of /etc/hosts\n"
	"  --help, --version\n";

static const struct option long_options[] = {
	{ "address", required_argument, .val = 'a' },
	{ "socket", required_argument, .val = 'f' },
	{ "client", required_argument, .val = 'c' },
	{ "secrets", required_argument, .val = 's' },
	{ "authorities", required_argument, .val = 't' },
	{ "resolv-conf", required_argument, .val = 'r' },
	{ "hosts", required_argument, .val = 'n' },
	{ "help", no_argument, .val = 'h' },
	{ "version", no_argument, .val = 'v' },
	{ 0 },
};

/* Splits NAME=VALUE into a new entry of the list. Returns the value, "" if there is none. */
static const char *add_assignment(struct assignment **list, char *argument)
{
	/* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the list has `argc` entries */
	while ((*list)->name)
		++*list;
	(*list)->name = strsep(&argument, "=");
	return argument ? argument : "";
}

/* Returns nullptr, or a description of the expected value if `value` is invalid. */
static const char *set_option(struct options *options, int option, char *value)
{
	struct assignment *entry = option == 'f' ? options->sockets : options->clients;
	const char *text;
	char *end;
	switch (option) {
	case 'a':
		return address_parse(value, &options->address) ? nullptr : "an IP address";
	case 'c':
		text = add_assignment(&entry, value);
		return address_parse(text, &entry->address) ? nullptr : "NAME=ADDRESS";
	case 'f':
		text = add_assignment(&entry, value);
		unsigned long number = strtoul(text, &end, 10);
		entry->socket = (int)number;
		return *text && !*end && number <= INT_MAX ? nullptr : "DOOR=FD";
	case 's':
		options->secrets = value;
		return nullptr;
	case 't':
		options->ca_bundle = value;
		return nullptr;
	case 'r':
		options->resolv_conf = value;
		return access(value, R_OK) == 0 ? nullptr : "a file that can be read";
	default:
		options->hosts = value;
		return access(value, R_OK) == 0 ? nullptr : "a file that can be read";
	}
}

bool options_read(int argc, char **argv, struct options *ret_options, int *ret_status)
{
	*ret_options = (struct options){
		.secrets = "/run/secrets",
		.ca_bundle = "/avpol/authorities.pem",
		.resolv_conf = "/etc/resolv.conf",
		.hosts = "/etc/hosts",
		.address = address_from_ipv4(INADDR_ANY),
		.sockets = ALLOCATE(struct assignment, (size_t)argc),
		.clients = ALLOCATE(struct assignment, (size_t)argc),
	};
	*ret_status = 2;
	int option, index = 0;
	while ((option = getopt_long(argc, argv, "", long_options, &index)) != -1 &&
	       option != '?') {
		if (option == 'h' || option == 'v') {
			fputs(option == 'h' ? usage : "avp-egress " AVPOL_VERSION "\n", stdout);
			*ret_status = 0;
			return false;
		}
		const char *expected = set_option(ret_options, option, optarg);
		if (expected) {
			fprintf(stderr, "avp-egress: --%s takes %s\n", long_options[index].name,
				expected);
			return false;
		}
	}
	if (option == '?' || optind != argc - 1) {
		fputs(usage, stderr);
		return false;
	}
	ret_options->bundle = argv[optind];
	return true;
}

void options_free(struct options *options)
{
	free(options->sockets);
	free(options->clients);
}

int options_find_socket(const struct options *options, const struct listener *listener)
{
	for (const struct assignment *entry = options->sockets; entry->name; entry++)
		if (strcmp(entry->name, avp_get_name(listener->record)) == 0)
			return entry->socket;
	return -1;
}

static bool has_listener(const struct rules *rules, const char *name)
{
	for (size_t i = 0; i < rules->listener_count; i++)
		if (strcmp(avp_get_name(rules->listeners[i].record), name) == 0)
			return true;
	return false;
}

static int set_client_address(struct rules *rules, const struct assignment *override,
			      struct avp_error *error)
{
	bool is_known = false;
	for (struct listener *listener = rules->listeners;
	     listener < rules->listeners + rules->listener_count; listener++) {
		for (size_t i = 0; i < listener->client_count; i++) {
			struct client *client = &listener->clients[i];
			if (strcmp(avp_get_name(client->record), override->name) == 0) {
				client->address = override->address;
				is_known = true;
			} else if (IN6_ARE_ADDR_EQUAL(&client->address, &override->address)) {
				return avp_fail(error, EINVAL,
						"'%.100s' and '%.100s' have the same address",
						avp_get_name(client->record), override->name);
			}
		}
	}
	return is_known ? 0
			: avp_fail(error, EINVAL, "there is no client '%.100s'", override->name);
}

int options_apply(const struct options *options, struct rules *rules, struct avp_error *error)
{
	for (const struct assignment *entry = options->sockets; entry->name; entry++)
		if (!has_listener(rules, entry->name))
			return avp_fail(error, EINVAL, "there is no door '%.100s'", entry->name);
	int result = 0;
	for (const struct assignment *entry = options->clients; entry->name && result == 0; entry++)
		result = set_client_address(rules, entry, error);
	return result;
}
