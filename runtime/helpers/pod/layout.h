/* What `avp-pod prepare` creates in its directory. The manifests mount each entry separately. */
#pragma once

#define POD_PROGRAMS "bin"
#define POD_HOSTS "hosts"
/* The one entry at the top of an archive: the file or directory that is mounted. */
#define POD_CONTENT "content"
