#include "runtime/launch/namespaces/namespaces.h"

#include <linux/mount.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "runtime/launch/core/grants.h"

static long write_file(const char *path, const char *content)
{
	int fd = (int)SYS(openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC);
	long result = fd < 0 ? fd : SYS(write, fd, content, avp_strlen(content));
	avp_close(&fd);
	return result;
}

static long write_identity_map(const char *path, unsigned id)
{
	char line[32];
	avp_append(avp_append_number(avp_append(avp_append_number(line, id), " "), id), " 1");
	return write_file(path, line);
}

static long map_user(const struct avp_plan *plan)
{
	long result = write_identity_map("/proc/self/uid_map", plan->user);
	if (result >= 0)
		result = write_file("/proc/self/setgroups", "deny");
	return result < 0 ? result : write_identity_map("/proc/self/gid_map", plan->group);
}

static bool mount_private_directories(const struct avp_plan *plan, struct avp_report *report)
{
	static const struct {
		const char *type, *options;
		unsigned long flags;
	} file_systems[AVP_PRIVATE_COUNT] = {
		/* Landlock keeps the command from tracing the supervisor, so this hides it and the
		 * launcher's command line, which it shares. */
		[AVP_PRIVATE_PROC] = { "proc", "hidepid=ptraceable", MS_NODEV | MS_NOEXEC },
		[AVP_PRIVATE_SHM] = { "tmpfs", "mode=1777", MS_NODEV },
		[AVP_PRIVATE_PTY] = { "devpts", "mode=600,ptmxmode=666", MS_NOEXEC },
		[AVP_PRIVATE_TMP] = { "tmpfs", "mode=1777", MS_NODEV },
	};
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++) {
		const char *directory = avp_get_private_directory(kind),
			   *type = file_systems[kind].type;
		if (directory && avp_has_private(plan, kind) &&
		    !avp_check_path_step(report,
					 SYS(mount, type, directory, type,
					     MS_NOSUID | file_systems[kind].flags,
					     file_systems[kind].options),
					 "mount a private", directory))
			return false;
	}
	return true;
}

static long add_private_grant(struct avp_plan *plan, const struct avp_record *grant)
{
	const char *path = avp_get_string(grant);
	int fd = avp_strings_equal(path, AVP_PTMX_PATH)
			 ? (int)SYS(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC)
			 : avp_open_without_links(AT_FDCWD, path, 0);
	if (fd < 0)
		return fd == -ENOENT && grant->flags & AVP_OPTIONAL ? 0 : fd;
	struct avp_file file;
	uint64_t rights = grant->value;
	int result = avp_add_path_rule(plan, fd, &rights, &file);
	if (result == 0 && rights & AVP_ACCESS_METADATA)
		avp_add_metadata_grant(plan, file.identity);
	avp_close(&fd);
	return result;
}

static bool add_private_grants(struct avp_plan *plan, struct avp_report *report)
{
	AVP_FOR_EACH_RECORD(record, avp_get_children(plan->profile))
		if (record->kind == AVP_RECORD_GRANT && avp_is_private_path(plan, record) &&
		    !avp_check_path_step(report, add_private_grant(plan, record),
					 "grant the private", avp_get_string(record)))
			return false;
	return true;
}

/* A directory that was opened before the mounts were made would bypass them. */
static long reopen_workdir(struct avp_plan *plan)
{
	struct avp_file file;
	avp_close(&plan->workdir);
	plan->workdir = avp_open_without_links(AT_FDCWD, plan->workdir_path, O_DIRECTORY);
	int result = plan->workdir < 0 ? plan->workdir : avp_stat_file(plan->workdir, "", &file);
	if (result < 0 ||
	    avp_find_private_mount(plan->privates, plan->workdir_path) != AVP_PRIVATE_COUNT)
		return result;
	return avp_compare_identities(file.identity, plan->workdir_identity) == 0 ? 0 : -EACCES;
}

static long send_descriptor(int channel, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} rights = { { .cmsg_len = CMSG_LEN(sizeof(fd)),
		       .cmsg_level = SOL_SOCKET,
		       .cmsg_type = SCM_RIGHTS } };
	avp_memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	struct iovec byte = { "", 1 };
	struct msghdr message = { .msg_iov = &byte,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof(rights) };
	return SYS(sendmsg, channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static long send_proxy_listener(struct avp_door *door, int socket)
{
	struct sockaddr_in address = { AF_INET, __builtin_bswap16(door->port),
				       .sin_addr = { __builtin_bswap32(INADDR_LOOPBACK) } };
	long result = SYS(bind, socket, &address, sizeof(address));
	if (result >= 0)
		result = SYS(listen, socket, SOMAXCONN);
	if (result >= 0)
		result = send_descriptor(door->channel, socket);
	avp_close(&door->channel);
	return result;
}

static bool set_up_network(struct avp_plan *plan, struct avp_report *report)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int socket = (int)SYS(socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC);
	bool done =
		avp_check_step(report,
			       socket < 0 ? socket : SYS(ioctl, socket, SIOCSIFFLAGS, &loopback),
			       "bring the private loopback up") &&
		avp_check_step(report,
			       plan->door.channel < 0 ? 0
						      : send_proxy_listener(&plan->door, socket),
			       "send the proxy's listening socket from the private network");
	avp_close(&socket);
	return done;
}

static bool set_up_mounts(struct avp_plan *plan, struct avp_report *report)
{
	return mount_private_directories(plan, report) && add_private_grants(plan, report) &&
	       avp_mount_carve_outs(plan, report) &&
	       avp_check_path_step(report, reopen_workdir(plan), "enter the working directory",
				   plan->workdir_path);
}

bool avp_set_up_namespaces(struct avp_plan *plan, struct avp_report *report)
{
	if (!plan->namespaces)
		return true;
	return avp_check_step(report, map_user(plan), "map the user's id in a user namespace") &&
	       (!(plan->namespaces & CLONE_NEWNS) || set_up_mounts(plan, report)) &&
	       (!(plan->namespaces & CLONE_NEWNET) || set_up_network(plan, report));
}
