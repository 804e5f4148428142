/* Kills every process of a call, including those that left its session or process group. */
#pragma once

/* Opens the list of the calling process's children, or returns a negative errno. */
int avp_open_children(int pid);
/* Calls `visit` for each pid in an open /proc/PID/task/TID/children. */
void avp_visit_children(int children, void (*visit)(void *context, int pid), void *context);
/* Kills and reaps every descendant of the calling process, which is their subreaper. */
void avp_kill_tree(int children);
