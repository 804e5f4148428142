/* How a launch resolves parameters, symlinks, bounds and denials. */
#include "base/buffer.h"
#include "tests/support/scripts.h"

#define LAUNCH "launch --set workspace=ws "
#define SYMLINK_ERROR "', which the profile can write\n126\n"
#define BENEATH_PARAMETER "' goes through a link, and none is followed beneath a parameter\n126\n"

static const struct session sessions[] = {
	{ "a parameter needs a value", "",
	  "launch -- true; echo $?; launch --set workspace= -- true",
	  "avp-run: parameter 'workspace' needs a value: --set workspace=PATH\n126\n"
	  "avp-run: parameter 'workspace' needs a value: --set workspace=PATH\n" },
	{ "wrong settings are refused", "",
	  LAUNCH "--set work=ws -- true; echo $?;" LAUNCH "--set workspace=ws -- true; echo $?;"
		 "launch --set workspace -- true; echo $?",
	  "avp-run: profile 'test' has no parameter 'work'\n126\n"
	  "avp-run: parameter 'workspace' is set twice\n126\n"
	  "avp-run: the setting 'workspace' is not NAME=VALUE\n126\n" },
	{ "a relative value becomes absolute", "",
	  "mkdir -p a/b; cd a/b; launch --set=workspace=.././../ws// -- sh -c 'echo $HOME; pwd -P'",
	  "@/ws\n@/ws\n" },
	{ "dot-dot after a link means what the kernel means", "",
	  "mkdir ws/in; ln -s ws/in link; launch --set workspace=link/.. -- pwd -P", "@/ws\n" },
	{ "a setting overrides the variable, which overrides the default",
	  "param mode text from env \"REQUESTED\" = \"preset\"\nenv MODE = $mode",
	  "confined printenv MODE; export REQUESTED=variable; confined printenv MODE;" LAUNCH
	  "--set 'mode=a=$b c' -- printenv MODE;" LAUNCH "--set mode= -- printenv MODE",
	  "preset\nvariable\na=$b c\n\n" },
	{ "a default starts at an earlier parameter",
	  "param base path\nparam cache path = $base / \"cache\"\nallow read on $cache\n"
	  "env CACHE = $cache / \"f\"",
	  "mkdir -p b/cache; echo in >b/cache/f; echo out >b/g;" LAUNCH
	  "--set base=b -- sh -c 'echo $CACHE; cat $CACHE ../b/g'",
	  "@/b/cache/f\nin\ncat: ../b/g: Permission denied\n" },
	{ "a missing path is named, unless it is optional",
	  "param a path\nparam b path\nallow read on $a / \"x\"\nallow read on $b / \"y\" optional",
	  LAUNCH "--set a=none --set b=ws -- true; echo $?; mkdir -p a/x;" LAUNCH
		 "--set a=a --set b=none -- echo ran",
	  "avp-run: cannot open '@/none/x': No such file or directory\n126\nran\n" },
	{ "a grant on a file covers that file alone", "allow read, write on \"@/f\"",
	  "touch f g; confined sh -c 'echo new >../f; chmod 600 ../f; cat ../f ../g; rm ../f';"
	  "stat -c %a f",
	  "new\ncat: ../g: Permission denied\nrm: cannot remove '../f': Permission denied\n600\n" },
	{ "long arguments and a deep path",
	  "deny read on \"@/none\"\nparam deep path\nallow read on $deep",
	  "deep=$(printf 'd/%.0s' {1..1200}); mkdir -p $deep;" LAUNCH
	  "--set deep=$deep -- sh -c 'echo $#' $(seq 0 30000)",
	  "30000\n" },
	{ "special characters in a name stay literal", "",
	  "launch --set workspace=$'a\\n\\e[2J\\xffé' -- true",
	  "avp-run: cannot open '@/a\\x0a\\x1b[2J\\xffé': No such file or directory\n" },

	{ "a link that the call cannot change is followed", "allow read on \"@/first/data\"",
	  "mkdir -p real/data; echo in >real/data/f; ln -s $PWD/real second; ln -s ./second/ first;"
	  "confined cat ../real/data/f",
	  "in\n" },
	{ "a loop of links ends", "allow read on \"@/loop\" optional",
	  "ln -s loop loop; confined true 2>/dev/null; echo $?", "126\n" },
	{ "no link is followed beneath a parameter",
	  "param data path\nallow read on $data / \"a/b\" optional",
	  "mkdir -p data secret/b; ln -s ../secret data/a;" LAUNCH
	  "--set data=data -- true; echo $?;"
	  "rm data/a; mkdir data/a; ln -s nowhere data/a/b;" LAUNCH
	  "--set data=data -- true; echo $?",
	  "avp-run: '@/data/a/b" BENEATH_PARAMETER "avp-run: '@/data/a/b" BENEATH_PARAMETER },
	{ "nor in the working directory", "workdir $workspace / \"in\"",
	  "ln -s .. ws/in; confined true; echo $?", "avp-run: '@/ws/in" BENEATH_PARAMETER },
	{ "a literal path does not follow an untrusted symlink",
	  "allow read on \"@/ws/a/out\" optional",
	  "confined sh -c 'mkdir a; ln -s /var a/out; echo planted'; confined true; echo $?;"
	  "ln -sfn nowhere ws/a/out; confined true; echo $?",
	  "planted\navp-run: '@/ws/a/out' goes through a link beneath '@/ws" SYMLINK_ERROR
	  "avp-run: '@/ws/a/out' goes through a link beneath '@/ws" SYMLINK_ERROR },
	{ "nor does a value, even by way of another link", "param data path\nallow read on $data",
	  "ln -s /var ws/out; ln -s ws/out alias;" LAUNCH "--set data=alias -- true; echo $?",
	  "avp-run: '@/alias' goes through a link beneath '@/ws" SYMLINK_ERROR },
	{ "the launcher's own /proc is never granted", "param data path\nallow read on $data",
	  LAUNCH "--set data=/proc/self -- true; echo $?",
	  "avp-run: '/proc/self' goes through a link in /proc, which would mean the launcher's "
	  "own files\n126\n" },

	{ "a bound applies to the resolved path",
	  "param data path under \"@/shared\"\nallow read on $data optional",
	  "mkdir -p shared/in shared2 secret; touch shared/f; ln -s ../secret shared/out;"
	  "ln -s shared/in alias; for data in shared shared/in shared/f shared/new alias shared2"
	  " shared/.. shared/../secret shared/out shared/out/new new; do"
	  " " LAUNCH "--set data=$data -- true 2>/dev/null; echo -n \"$? \"; done;" LAUNCH
	  "--set data=shared/out -- true",
	  "0 0 0 0 0 126 126 126 126 126 126 "
	  "avp-run: parameter 'data' is '@/shared/out', which is not under '@/shared'\n" },

	{ "a denial stops a grant at or beneath it",
	  "param data path\nallow read on $data\ndeny read on \"@/home/keys\"",
	  "mkdir -p home/keys/in home/other; touch home/keys/f; ln -s home/keys alias;"
	  "for data in home/other home/keys home/keys/in home/keys/f alias; do"
	  " " LAUNCH "--set data=$data -- true 2>/dev/null; echo -n \"$? \"; done;" LAUNCH
	  "--set data=home/keys/in -- true",
	  "0 126 126 126 126 avp-run: the grant on '@/home/keys/in' overlaps the denial on "
	  "'@/home/keys'\n" },
	{ "a denied file is found under another name",
	  "param data path\nallow read on $data\ndeny read on \"@/key\"",
	  "touch key other; ln key copy;" LAUNCH "--set data=other -- echo ran;" LAUNCH
	  "--set data=copy -- true",
	  "ran\navp-run: the grant on '@/copy' overlaps the denial on '@/key'\n" },
	{ "a denial of other rights is no overlap",
	  "param data path\nallow read on $data\ndeny write on \"@/home/keys\"",
	  "mkdir -p home/keys;" LAUNCH "--set data=home -- echo ran", "ran\n" },
};

static void thousands_of_grants_need_few_descriptors(void **)
{
	struct buffer rules = { .arena = get_test_arena() };
	for (int i = 0; i < 2000; i++)
		buffer_format(&rules, "allow read, write on \"@/%d\"\n", i);
	struct session session = {
		.rules = buffer_get_string(&rules),
		.script = "mkdir {0..2000}; ulimit -n 32; confined chmod 700 ../{0..2000}",
		.expected = "chmod: changing permissions of '../2000': Permission denied\n",
	};
	expect_session(&session, true);
}

int main(void)
{
	const struct CMUnitTest large[] = { cmocka_unit_test(
		thousands_of_grants_need_few_descriptors) };
	ROW_TESTS(tests, sessions, check_session);
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(large, nullptr, nullptr);
}
