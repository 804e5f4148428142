/* Option parsing and probe execution shared by `avpc check`, `avpc up` and `avpc evidence`. */
#pragma once

#include "probes/check/check.h"
#include "tools/cli/cli.h"

#define CONTACT_OPTIONS \
	{ "site", required_argument, nullptr, 'S' }, { "contact", required_argument, nullptr, 'C' }
#define CONTACT_HELP \
	"  --site HOST[:PORT]   connect to this public site through each proxy; port 443 by " \
	"default\n" \
	"  --contact NAME       send one GET through the gate EGRESS.GATE, or connect to a " \
	"service\n"

/* The platform on which a deployment runs. */
struct target_options {
	enum target target;
	struct strings kubectl_options;
};

struct check_request {
	const char *path;
	struct check_options options;
	struct target_options platform;
	enum format format;
};

/* Parses the arguments of `avpc check` into `arena`. Prints a usage error and exits if invalid. */
struct check_request cli_parse_check_request(struct arena *arena, int argc, char **argv);
/* Prints the compilation's diagnostics, sets up its project, and returns an exit status. */
int cli_begin_check(struct compilation *compilation, const struct check_request *request,
		    struct project *ret_project);

/* Returns false if `option` is not one of CONTACT_OPTIONS. Exits if its value is invalid. */
bool cli_parse_contact_option(const struct command *command, struct arena *arena, int option,
			      struct check_options *options);
/*
 * Probes the project's deployment, or its profiles if it has no deployment. Prints the results and
 * returns an exit status. Unless `is_full`, the text format omits the probes that passed.
 */
int cli_check_and_print(struct project *project, struct check_options options, enum format format,
			bool is_full);
/* Like cli_check_and_print(), but stores the report in `ret_report`, which is empty after
 * EXIT_ERROR. */
int cli_build_check_report(struct project *project, struct check_options options,
			   enum format format, bool is_full, struct buffer *ret_report);
