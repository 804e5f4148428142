/* Prints the denials, in one paragraph for each suggested fix. */
#include <sys/socket.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/learn/why.h"

constexpr int PARAGRAPH_LIMIT = 20;
constexpr int DENIALS_IN_PARAGRAPH = 3;
constexpr int DNS_PORT = 53;

/* Denials with the same fix. */
struct paragraph {
	const char *fix;
	LIST(const struct denial *) denials;
};

struct report {
	struct denial_log *log;
	struct arena *arena;
	FILE *out;
	LIST(struct paragraph) paragraphs;
	LIST(const struct denial *) harmless, system_errors;
	size_t omitted_count;
};

static bool creates_internet_socket(const struct operation *operation)
{
	uint32_t domain = (uint32_t)operation->call.args[0];
	return operation->kind == OPERATION_SYSCALL &&
	       strings_equal(get_syscall_name(&operation->call), "socket") &&
	       (domain == AF_INET || domain == AF_INET6);
}

/* socket() was denied before the program named an address, so each alternative is listed. */
static const char *suggest_network_rules(struct arena *arena, const struct operation *operation,
					 const char *extension)
{
	static const char separator[] = "\n    or:   ";
	bool is_udp = (operation->call.args[1] & SOCKET_TYPE_BITS) == SOCK_DGRAM;
	struct buffer alternatives = { .arena = arena };
	if (extension) {
		buffer_join(&alternatives, separator, extension);
		buffer_join(&alternatives, separator, "allow connect https \"HOST\"");
	}
	buffer_join(&alternatives, separator,
		    arena_format(arena, "allow connect %s PORT    # or bind, on the host's network",
				 is_udp ? "udp" : "tcp"));
	return alternatives.bytes;
}

/* Returns the fix for a denial that no `allow` rule overrides. */
static const char *suggest_fallback_fix(struct report *report, const struct denial *denial)
{
	const struct profile *profile = report->log->suggester->confinement->profile;
	const struct operation *operation = denial->operation;
	bool is_network_private =
		operation->kind == OPERATION_PORT && profile->privates[AVP_PRIVATE_NETWORK].lo;
	if (is_network_private && (operation->port == HTTPS_PORT || operation->port == DNS_PORT))
		return "allow connect https \"HOST\"    # the program must honour HTTPS_PROXY";
	if (is_network_private && profile->host_rules.count)
		return "none beside host rules, which leave only HTTPS through the proxy";
	if (is_network_private)
		return "for the host's network, extend online_tools in place of dev_tools, or "
		       "leave "
		       "loopback out";
	if (denial->line.at.lo)
		return "remove or narrow that line; no `allow` overrides it";
	if (operation->kind == OPERATION_FILE && !select_path_to_grant(report->arena, operation))
		return "move the file, or make it beforehand; a rule would open the whole home "
		       "directory";
	return "none; no rule can allow it";
}

static const char *find_fix(struct report *report, const struct denial *denial)
{
	struct suggestion_context *suggester = report->log->suggester;
	const struct operation *operation = denial->operation;
	if (denial->line.at.lo && !string_starts_with(denial->line.text, "missing"))
		return suggest_fallback_fix(report, denial);
	const struct profile *opt_in = suggest_opt_in(suggester, operation);
	const char *extension =
		opt_in ? arena_format(report->arena, "extends %s    # from std/tools", opt_in->name)
		       : nullptr;
	if (creates_internet_socket(operation))
		return suggest_network_rules(report->arena, operation, extension);
	if (extension)
		return extension;
	const char *rule = suggest_rule(suggester, operation);
	return rule ? rule : suggest_fallback_fix(report, denial);
}

static void add_to_paragraph(struct report *report, const struct denial *denial)
{
	if (report->paragraphs.count == PARAGRAPH_LIMIT) {
		report->omitted_count += denial->count;
		return;
	}
	const char *fix = denial->fix ? denial->fix : find_fix(report, denial);
	FOR_EACH(paragraph, &report->paragraphs) {
		const struct denial *first = paragraph->denials.items[0];
		if (strings_equal(paragraph->fix, fix) && first->line.at.lo == denial->line.at.lo) {
			PUSH(report->arena, &paragraph->denials, denial);
			return;
		}
	}
	struct paragraph paragraph = { .fix = fix };
	PUSH(report->arena, &paragraph.denials, denial);
	PUSH(report->arena, &report->paragraphs, paragraph);
}

/* Repeats of a syscall are merged whatever their arguments, so those of the first are shown. */
static const char *format_denied_operation(struct arena *arena, const struct denial *denial)
{
	const struct syscall *syscall_info = find_syscall_by_name(denial->description);
	if (!syscall_info || !denial->operation)
		return denial->description;
	struct seccomp_data call = denial->operation->call;
	for (unsigned i = syscall_info->argument_count; i < SYSCALL_ARGUMENTS; i++)
		call.args[i] = 0;
	return format_syscall(arena, get_host_arch(), &call);
}

static void print_denial(const struct report *report, const struct denial *denial)
{
	fprintf(report->out, "  %s%s%s: %s", denial->program ? denial->program : "",
		denial->program ? ": " : "", format_denied_operation(report->arena, denial),
		denial->layer);
	if (denial->count > 1)
		fprintf(report->out, ", %zu times", denial->count);
	fputc('\n', report->out);
}

static void print_deciding_rule(const struct report *report, struct note line)
{
	struct arena *arena = report->arena;
	const struct suggestion_context *suggester = report->log->suggester;
	const struct sources *sources = &suggester->compilation->sources;
	const struct profile *profile = suggester->confinement->profile;
	const char *text =
		line.at.lo
			? arena_format(arena, "%s    # %s",
				       source_format_statement(arena, sources, line.at), line.text)
			: arena_format(arena, "no rule of %s allows it", profile->name);
	fprintf(report->out, "    line: %s: %s\n",
		string_escape_unprintable(
			arena,
			source_format_location(arena, sources, line.at.lo ? line.at : profile->at)),
		string_escape_unprintable(arena, text));
}

static void print_paragraph(const struct report *report, const struct paragraph *paragraph)
{
	size_t count = paragraph->denials.count;
	fputc('\n', report->out);
	for (size_t i = 0; i < count && i < DENIALS_IN_PARAGRAPH; i++)
		print_denial(report, paragraph->denials.items[i]);
	if (count > DENIALS_IN_PARAGRAPH)
		fprintf(report->out, "  and %zu more\n", count - DENIALS_IN_PARAGRAPH);
	print_deciding_rule(report, paragraph->denials.items[0]->line);
	fprintf(report->out, "    fix:  %s\n", paragraph->fix);
}

static void print_how_to_extend(const struct report *report)
{
	const struct profile *profile = report->log->suggester->confinement->profile;
	const struct source *source =
		source_get_position(&report->log->suggester->compilation->sources, profile->at.lo)
			.source;
	for (const struct standard_module *module = standard_modules; module->name; module++)
		if (report->paragraphs.count && strings_equal(module->name, source->path))
			fprintf(report->out,
				"\nA fix goes in a file of your own: avpol 1; use \"std/tools\"; "
				"profile mine extends %s { }\n",
				profile->name);
}

static void print_harmless(const struct report *report)
{
	struct buffer reasons = { .arena = report->arena };
	FOR_EACH(denial, &report->harmless) {
		const char *reason = find_harmless_reason((*denial)->description);
		if (!strstr(buffer_get_string(&reasons), reason))
			buffer_join(&reasons, ", ", reason);
	}
	if (reasons.size)
		fprintf(report->out,
			"\nAlso denied, and usually harmless: %s. --why=all explains those.\n",
			reasons.bytes);
}

static void print_system_errors(const struct report *report)
{
	if (report->system_errors.count)
		fputs("\nNot the policy's doing; this user is refused it anyway:\n", report->out);
	for (size_t i = 0; i < report->system_errors.count && i < DENIALS_IN_PARAGRAPH; i++)
		print_denial(report, report->system_errors.items[i]);
}

void denial_log_print(struct denial_log *log, int status, bool shows_all, FILE *out)
{
	struct report report = { log, log->suggester->arena, out,
				 .omitted_count = log->omitted_count };
	FOR_EACH(denial, &log->denials) {
		if (!shows_all && find_harmless_reason((*denial)->description))
			PUSH(report.arena, &report.harmless, *denial);
		else if ((*denial)->is_system_error)
			PUSH(report.arena, &report.system_errors, *denial);
		else
			add_to_paragraph(&report, *denial);
	}
	const char *heading = !report.paragraphs.count
				      ? report.harmless.count || report.system_errors.count
						? "no denial is a likely cause of trouble."
						: "the policy denied nothing."
			      : status ? "the likely cause:"
				       : "but this was denied:";
	fprintf(out, "avpc: exit status %d; %s\n", status, heading);
	FOR_EACH(paragraph, &report.paragraphs)
		print_paragraph(&report, paragraph);
	if (report.omitted_count)
		fprintf(out, "\n%zu more denials are left out.\n", report.omitted_count);
	print_how_to_extend(&report);
	print_system_errors(&report);
	print_harmless(&report);
}
