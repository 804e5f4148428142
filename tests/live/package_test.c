/* `make install`, `uninstall`, `dist`, `deb` and `setup`, and the examples once installed. */
#include <unistd.h>

#include "tests/support/test.h"

/* Runs `script` after package.sh in a new directory, and returns its stdout. */
static const char *run_script(const char *script)
{
	struct run_result result = RUN_WITH(
		(struct run_options){ .directory = create_scratch_directory() }, "bash", "-euc",
		FORMAT("%s%s", load_script("package.sh"), script), get_source_path("."));
	assert_status(result, 0);
	return result.out;
}

/* Packages hold the plain build, so the sanitized run would only do the same again. */
static void require_plain_build(void)
{
	if (strstr(BUILD_DIRECTORY, "/build/sanitize"))
		SKIP("the run without sanitizers tests this");
}

static void expect_demo(const char *out)
{
	assert_contains(out, "pears 4\n=> allowed\n");
	assert_contains(out, "secret: Permission denied\n=> denied\n");
}

static void the_demo_runs_on_the_installed_programs(void **)
{
	require_landlock_abi(6);
	expect_demo(run_script("install_locally; examples/demo"));
}

static void a_program_builds_on_the_installed_library(void **)
{
	require_landlock_abi(6);
	require_program("/usr/bin/pkg-config");
	const char *out = run_script(
		"install_locally\n"
		"export PKG_CONFIG_PATH=$PWD/usr/lib/pkgconfig LD_LIBRARY_PATH=$PWD/usr/lib\n"
		"avpc compile examples/summarize.avpol -o out; mkdir w d; echo 42 >d/f\n"
		"for how in '' -static; do\n"
		"  cc -Wall -Werror $how examples/launch.c $(pkg-config --cflags --libs avp)\n"
		"  ./a.out out/policy.avpb workspace=w data=d 'cat ../d/f; rm -f ../d/f' 2>&1 ||\n"
		"    echo status $?\n"
		"done");
	const char *once = "42\nrm: cannot remove '../d/f': Permission denied\nstatus 1\n";
	assert_string_equal(out, FORMAT("%s%s", once, once));
}

static void the_build_example_builds_and_cannot_change_its_sources(void **)
{
	require_landlock_abi(6);
	const char *out = run_script(
		"install_locally\n"
		"mkdir w s; echo 'int main(void) { return 42; }' >s/a.c\n"
		"avpc run examples/build.avpol build --set workspace=w --set sources=s -- \\\n"
		"  sh -c 'cc $SOURCES/a.c && ./a.out; echo $?; rm -f $SOURCES/a.c' || ls s");
	assert_string_equal(out, "42\na.c\n");
}

static void a_staged_install_can_be_uninstalled(void **)
{
	const char *out = run_script(
		"umask 077; where=(DESTDIR=\"$PWD/a b\" PREFIX=/opt/avpol); make install "
		"\"${where[@]}\"\n"
		"cd 'a b/opt/avpol'; find . -type f -printf '%m %P\\n'; head -1 "
		"lib/pkgconfig/avp.pc\n"
		"touch bin/mine; make uninstall \"${where[@]}\"; echo left: $(find . ! -type d)");
	static const char *const lines[] = {
		"755 bin/avpc\n",
		"755 bin/avp-run\n",
		"644 include/avp.h\n",
		"644 lib/libavp.so.0\n",
		"644 share/man/man1/avpc.1\n",
		"644 share/man/man5/avpol.5\n",
		"644 share/avpol/std/call.avpol\n",
		"prefix=/opt/avpol\n",
		"left: ./bin/mine\n",
	};
	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		assert_contains(out, lines[i]);
}

static void the_archive_is_reproducible_and_runs_the_demo(void **)
{
	require_landlock_abi(6);
	if (access(get_source_path(".git"), F_OK) != 0)
		SKIP("an archive is made from a git checkout");
	require_plain_build();
	expect_demo(run_script(
		"make dist ARCHIVE=\"$PWD/a.tar.gz\"; sleep 1; umask 077\n"
		"TZ=Asia/Tokyo make dist ARCHIVE=\"$PWD/b.tar.gz\"; cmp a.tar.gz b.tar.gz\n"
		"tar -xf a.tar.gz; tree=$PWD/avpol-" AVPOL_VERSION "; test ! -e $tree/.git\n"
		"make install CFLAGS=-O0 PREFIX=\"$PWD/usr\"; rm -r \"$tree\"\n"
		"PATH=$PWD/usr/bin:$PATH usr/share/doc/avpol/examples/demo"));
}

static void the_debian_packages_are_reproducible_and_run_the_demo(void **)
{
	require_landlock_abi(6);
	require_program("/usr/bin/dh");
	require_plain_build();
	const char *out = run_script(
		"export DPKG_DEB_COMPRESSOR_TYPE=none; make deb DEB_DIRECTORY=\"$PWD/a\"\n"
		"(umask 077; TZ=Asia/Tokyo make deb DEB_DIRECTORY=\"$PWD/b\"); diff -r a b\n"
		"for package in a/*; do dpkg-deb -x $package root; dpkg-deb -f $package; done\n"
		"PATH=$PWD/root/usr/bin:$PATH root/usr/share/doc/avpol/examples/demo\n"
		"PKG_CONFIG_PATH=$(echo root/usr/lib/*/pkgconfig) pkg-config --variable libdir avp "
		">libdir\n"
		"cd root; test -e .$(cat ../libdir)/libavp.so; find usr -type f");
	expect_demo(out);
	static const char *const parts[] = {
		"Package: avpol\nVersion: " AVPOL_VERSION "\n",
		"Depends: libbpf1 (",
		"Depends: libavp0 (= " AVPOL_VERSION ")\n",
		"openssl (= ",
		"usr/share/man/man1/avpc.1.gz\n",
		"usr/share/man/man3/libavp.3.gz\n",
		"usr/share/bash-completion/completions/avpc\n",
		"usr/share/doc/avpol/copyright\n",
		"usr/share/doc/avpol/docs/guide/tutorial.md\n",
	};
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		assert_contains(out, parts[i]);
}

/* Debian's build environment provides the first three implicitly. */
static void the_debian_source_names_what_setup_installs(void **)
{
	const char *out = run_script(
		"eval \"$(sed -n '/^to_demo=/,/^to_build=/p' \"$tree/scripts/setup\")\"\n"
		"for name in \"${to_build[@]}\"; do\n"
		"  grep -qE \" $name(,|$)\" \"$tree/debian/control\" || echo $name\n"
		"done");
	assert_string_equal(out, "make\nlibc6-dev\nlinux-libc-dev\n");
}

/* The package tools are mocks that report three packages as missing, and log their arguments. */
static void setup_installs_only_what_is_missing(void **)
{
	require_landlock_abi(6);
	const char *out = run_script(
		"mkdir bin; PATH=$PWD/bin:$PATH\n"
		"mock_command() { printf '#!/bin/sh\\n%s\\n' \"$2\" >bin/$1; chmod +x bin/$1; }\n"
		"mock_command sudo '\"$@\"'; mock_command apt-get \"echo \\$* >>$PWD/log\"\n"
		"mock_command dpkg-query 'case $4 in flex|clang-22|shellcheck) exit 1;; esac; "
		"echo installed'\n"
		"make -n all; test ! -e log; make setup help; make setup all; make setup demo "
		">/dev/null\n"
		"grep -o 'recommends.*' log\n"
		"rm log; mock_command dpkg-query 'echo installed'; make setup; ! grep -s install "
		"log");
	assert_string_equal(
		out,
		"recommends flex clang-22 shellcheck\nrecommends flex clang-22\nrecommends flex\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_demo_runs_on_the_installed_programs),
		cmocka_unit_test(a_program_builds_on_the_installed_library),
		cmocka_unit_test(the_build_example_builds_and_cannot_change_its_sources),
		cmocka_unit_test(a_staged_install_can_be_uninstalled),
		cmocka_unit_test(the_archive_is_reproducible_and_runs_the_demo),
		cmocka_unit_test(the_debian_packages_are_reproducible_and_run_the_demo),
		cmocka_unit_test(the_debian_source_names_what_setup_installs),
		cmocka_unit_test(setup_installs_only_what_is_missing),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
