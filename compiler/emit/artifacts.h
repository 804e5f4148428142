/* Builds the output files that all targets share, in the compilation's arena. */
#pragma once

#include "compiler/compile.h"
#include "compiler/emit/directory.h"

#define MAIN_BUNDLE "policy.avpb"
#define NETGUARD_BUNDLE "netguard.avpb"
/* CONTAINERS_DIRECTORY/NAME is mounted at POLICY_DIRECTORY in container NAME. */
#define CONTAINERS_DIRECTORY "containers"
/* In the output directory: the static programs that every container has at RUNTIME_DIRECTORY. */
#define PROGRAMS_DIRECTORY "avpol-bin"

/* Labels of a running container: its bundle's digest and the compiler's version. */
#define DIGEST_LABEL "avpol.digest"
#define VERSION_LABEL "avpol.version"

struct artifacts {
	struct output_files files;
	struct map digests; /* of each container's bundle, in hexadecimal, by its name */
};

/* May add errors to the compilation. Without exports, the seccomp/NAME.ARCH.bpf files are empty. */
struct artifacts build_artifacts(struct compilation *compilation);
