#include "runtime/launch/supervisor/file_size.h"

#include <sys/stat.h>
#include <time.h>

constexpr uint64_t SEARCH_TIMEOUT_NS = 100'000'000;
constexpr unsigned MAX_DEPTH = 16;
/* No call writes faster, so most calls are too short to reach the limit. */
constexpr uint64_t MAX_BYTES_PER_NS = 32;

struct search {
	uint64_t size, deadline_ns;
	int64_t min_ctime;
	unsigned depth;
	struct avp_report *report;
};

/* Returns false to end the search. */
static bool check_entry(void *context, int directory, const char *name)
{
	struct search *search = context;
	struct stat status;
	if (avp_get_time_ns() > search->deadline_ns)
		return false;
	if (SYS(newfstatat, directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return true;
	if (S_ISREG(status.st_mode) && (uint64_t)status.st_size == search->size &&
	    status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec >= search->min_ctime) {
		avp_append(search->report->full_file, name);
		return false;
	}
	if (!S_ISDIR(status.st_mode) || search->depth == MAX_DEPTH)
		return true;
	search->depth++;
	bool proceed = avp_visit_directory(directory, name, check_entry, search);
	search->depth--;
	return proceed;
}

/* Includes the descendants that were reaped. */
static uint64_t get_written_bytes(void)
{
	char content[64] = "";
	const char *line = content;
	avp_read_file(AT_FDCWD, "/proc/self/io", content, sizeof(content));
	while (*line && *line != 'w')
		line++;
	return *line ? avp_parse_number(line + avp_strlen("wchar: ")) : 0;
}

void avp_find_full_file(const struct avp_plan *plan, struct avp_report *report)
{
	uint64_t limit = plan->limits[AVP_LIMIT_FILE_SIZE];
	struct timespec now;
	if (limit == 0 || report->duration_ns < limit / MAX_BYTES_PER_NS ||
	    get_written_bytes() < limit || SYS(clock_gettime, CLOCK_REALTIME_COARSE, &now) < 0)
		return;
	/* File times lag by up to one timer tick. */
	int64_t start = now.tv_sec * 1'000'000'000 + now.tv_nsec - (int64_t)report->duration_ns;
	struct search search = { limit, avp_get_time_ns() + SEARCH_TIMEOUT_NS, start - 10'000'000,
				 .report = report };
	avp_visit_directory(plan->workdir < 0 ? AT_FDCWD : plan->workdir, ".", check_entry,
			    &search);
}
