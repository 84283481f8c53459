#include "server/state/save_file.h"

#include "server/monitor/log.h"
#include "server/state/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_NAME_SIZE = MAX_SESSION_NAME + sizeof SAVE_SUFFIX };

bool storage_failed_to(const char *action, struct error *err) {
    return error_set(err, ERR_STORAGE, "cannot %s: %s", action, strerror(errno));
}

static const char *file_name(const struct session *session, char name[FILE_NAME_SIZE]) {
    snprintf(name, FILE_NAME_SIZE, "%s" SAVE_SUFFIX, session->name);
    return name;
}

struct save_mark save_file_mark(int fd) {
    struct stat file;
    if (fstat(fd, &file) || !S_ISREG(file.st_mode)) return (struct save_mark){0};
    return (struct save_mark){archive_stated_checksum(fd), file.st_size, file.st_ino, file.st_mtim};
}

/* The kernel stamps writes with a coarse clock, so one soon after ours could leave the time as it was. */
struct save_mark save_file_seal(int fd) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    timespec_get(&times[1], TIME_UTC);
    futimens(fd, times);
    return save_file_mark(fd);
}

enum save_presence save_file_inspect(int directory, const struct session *session) {
    char name[FILE_NAME_SIZE];
    int fd = openat(directory, file_name(session, name), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return errno == ENOENT ? SAVE_ABSENT : SAVE_FOREIGN;
    struct save_mark found = save_file_mark(fd), left = session->saved_file;
    close(fd);
    if (!left.bytes || found.bytes != left.bytes || found.checksum != left.checksum) return SAVE_FOREIGN;
    return found.inode == left.inode && found.modified.tv_sec == left.modified.tv_sec &&
                   found.modified.tv_nsec == left.modified.tv_nsec
               ? SAVE_INTACT
               : SAVE_ALTERED;
}

static bool keep_if_foreign(int directory, const struct session *session, struct error *err) {
    char name[FILE_NAME_SIZE], aside[FILE_NAME_SIZE + RANDOM_NAME_SIZE], unique[RANDOM_NAME_SIZE];
    if (save_file_inspect(directory, session) != SAVE_FOREIGN) return true;
    random_name(unique);
    snprintf(aside, sizeof aside, "%s.kept-%.8s", file_name(session, name), unique);
    if (renameat(directory, name, directory, aside))
        return errno == ENOENT || storage_failed_to("move an earlier file aside", err);
    LOG(LOG_WARNING, "moved a file aside that is not its session's last save", {"file", aside});
    return true;
}

bool save_file_replace(int directory, const struct session *session, int draft_directory, const char *draft,
                       struct error *err) {
    char name[FILE_NAME_SIZE];
    return keep_if_foreign(directory, session, err) &&
           (!renameat(draft_directory, draft, directory, file_name(session, name)) ||
            storage_failed_to("rename the save", err));
}

bool save_file_remove(int directory, const struct session *session, struct error *err) {
    char name[FILE_NAME_SIZE];
    return keep_if_foreign(directory, session, err) &&
           (!unlinkat(directory, file_name(session, name), 0) || errno == ENOENT ||
            storage_failed_to("delete the session's save", err));
}
