/* The HTML report as Chromium lays it out. */
#include <unistd.h>

#include "tests/support/confined.h"
#include "tests/support/fleets.h"

#define CHROMIUM "/usr/bin/chromium"

/* Returns what report_page.html must print for the page, at its two widths. */
static const char *add_page(const char *directory, const char *name, const char *policy,
			    const char *drawing)
{
	struct run_result page = RUN(get_program_path("avpc"), "explain", "--format", "html",
				     write_file(directory, "p.avpol", policy));
	assert_status(page, 0);
	write_file(directory, name, page.out);
	return FORMAT("%s; %s", drawing, drawing);
}

/* In one test, because the browser takes seconds to start. */
static void pages_fit_and_nothing_overlaps(void **)
{
	require_program(CHROMIUM);
	const char *isolation = geteuid() ? "-rn" : "-n", *directory = create_scratch_directory();
	if (RUN("unshare", isolation, "true").status != 0)
		SKIP("the browser needs a network namespace, to keep it off the network");
	const char *folded = add_page(directory, "0.html",
				      generate_mixed_fleet(30, FLEET_DISTINCT_MEMORY),
				      "13 boxes, 15 arrows"),
		   *unfolded = add_page(directory, "1.html",
					generate_mixed_fleet(30, FLEET_DISTINCT_PORTS),
					"41 boxes, 43 arrows"),
		   *hostile = add_page(directory, "2.html", generate_hostile_policy(),
				       "2 boxes, 1 arrows");
	const char *viewer =
		write_file(directory, "viewer.html",
			   read_file(get_source_path("tests/live/report_page.html"), nullptr));
	struct run_result shown = RUN("unshare", isolation, CHROMIUM, "--headless", "--no-sandbox",
				      "--disable-gpu", "--allow-file-access-from-files",
				      FORMAT("--user-data-dir=%s/browser", directory), "--dump-dom",
				      FORMAT("file://%s", viewer));
	assert_status(shown, 0);
	const char *result = strstr(shown.out, "<pre id=\"result\">");
	assert_non_null(result);
	result = strchr(result, '>') + 1;
	assert_string_equal(arena_copy_substring(get_test_arena(), result, strcspn(result, "<")),
			    FORMAT("%s; %s; %s", folded, unfolded, hostile));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(pages_fit_and_nothing_overlaps) };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
