/* Landlock's values up to ABI 11, under our own names: distributions' headers lag behind. */
#pragma once

constexpr int AVP_LANDLOCK_NEWEST_ABI = 11;

enum avp_file_right {
	AVP_FS_EXECUTE = 1 << 0,
	AVP_FS_WRITE_FILE = 1 << 1,
	AVP_FS_READ_FILE = 1 << 2,
	AVP_FS_READ_DIR = 1 << 3,
	AVP_FS_REMOVE_DIR = 1 << 4,
	AVP_FS_REMOVE_FILE = 1 << 5,
	AVP_FS_MAKE_CHAR = 1 << 6,
	AVP_FS_MAKE_DIR = 1 << 7,
	AVP_FS_MAKE_REG = 1 << 8,
	AVP_FS_MAKE_SOCK = 1 << 9,
	AVP_FS_MAKE_FIFO = 1 << 10,
	AVP_FS_MAKE_BLOCK = 1 << 11,
	AVP_FS_MAKE_SYM = 1 << 12,
	AVP_FS_REFER = 1 << 13,
	AVP_FS_TRUNCATE = 1 << 14,
	AVP_FS_IOCTL_DEV = 1 << 15,
	AVP_FS_RESOLVE_UNIX = 1 << 16,
	AVP_FS_ALL = (1 << 17) - 1,
	/* All that a rule on something other than a directory may hold. */
	AVP_FS_NON_DIRECTORY_RIGHTS = AVP_FS_EXECUTE | AVP_FS_WRITE_FILE | AVP_FS_READ_FILE |
				      AVP_FS_TRUNCATE | AVP_FS_IOCTL_DEV | AVP_FS_RESOLVE_UNIX,
};

enum avp_network_right {
	AVP_NET_BIND_TCP = 1 << 0,
	AVP_NET_CONNECT_TCP = 1 << 1,
	AVP_NET_BIND_UDP = 1 << 2,
	AVP_NET_CONNECT_UDP = 1 << 3,
	AVP_NET_ALL = (1 << 4) - 1,
};

enum avp_scope {
	AVP_SCOPE_ABSTRACT_SOCKET = 1 << 0,
	AVP_SCOPE_SIGNAL = 1 << 1,
	AVP_SCOPE_ALL = (1 << 2) - 1,
};

struct avp_landlock_rights {
	unsigned files, network, scopes;
};

/* The rights that a kernel with `abi` can handle. One newer than AVP_LANDLOCK_NEWEST_ABI counts as
 * that. */
static inline struct avp_landlock_rights avp_get_landlock_rights(int abi)
{
	unsigned files = abi >= 1 ? AVP_FS_REFER - 1 : 0;
	files |= abi >= 2 ? AVP_FS_REFER : 0;
	files |= abi >= 3 ? AVP_FS_TRUNCATE : 0;
	files |= abi >= 5 ? AVP_FS_IOCTL_DEV : 0;
	files |= abi >= 9 ? AVP_FS_RESOLVE_UNIX : 0;
	unsigned network = abi >= 4 ? AVP_NET_BIND_TCP | AVP_NET_CONNECT_TCP : 0;
	network |= abi >= 10 ? AVP_NET_BIND_UDP | AVP_NET_CONNECT_UDP : 0;
	return (struct avp_landlock_rights){ files, network, abi >= 6 ? AVP_SCOPE_ALL : 0 };
}
