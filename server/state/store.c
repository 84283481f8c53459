#include "server/state/store.h"

#include "server/monitor/log.h"
#include "server/state/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".safetensors"
#define UNFINISHED ".unfinished-" /* the start of a file's name while it is being written */
enum { FILE_NAME_SIZE = MAX_LABEL + sizeof SUFFIX + 8 + RANDOM_NAME_SIZE };

struct store {
    int folder;
    /* Held while a name in the folder changes, and guards each session's saved_version. A session leaves its
     * registry under it too, so its late save cannot replace a namesake's, nor its deletion remove one. */
    pthread_mutex_t names;
};

static bool failed_to(const char *action, struct error *err) {
    return error_set(err, ERR_STORAGE, "cannot %s: %s", action, strerror(errno));
}

struct store *store_open(const char *path, struct error *err) {
    struct store *store = host_alloc(sizeof *store);
    if (!store) return (void)error_no_memory(err), NULL;
    mkdir(path, 0700); /* opening it tells what matters */
    *store = (struct store){open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), PTHREAD_MUTEX_INITIALIZER};
    if (store->folder >= 0 && !faccessat(store->folder, ".", W_OK, AT_EACCESS) &&
        !flock(store->folder, LOCK_EX | LOCK_NB))
        return store;
    error_format(err, ERR_STORAGE, "cannot use --state-dir %s: %s", path,
                 errno == EWOULDBLOCK ? "another daemon has it" : strerror(errno));
    store_close(store);
    return NULL;
}

void store_close(struct store *store) {
    if (store && store->folder >= 0) close(store->folder);
    free(store);
}

static int open_tenant_folder(const struct store *store, const char *tenant) {
    return openat(store->folder, tenant, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static const char *file_name(const struct session *session, char name[FILE_NAME_SIZE]) {
    snprintf(name, FILE_NAME_SIZE, "%s" SUFFIX, session->name);
    return name;
}

/* A file under a new session's name is one that did not load. It is someone's data, so it moves aside. */
static bool keep_unloaded(int folder, const char *name, struct error *err) {
    char aside[2 * FILE_NAME_SIZE], unique[RANDOM_NAME_SIZE];
    random_name(unique);
    snprintf(aside, sizeof aside, "%s.kept-%.8s", name, unique);
    if (renameat(folder, name, folder, aside))
        return errno == ENOENT || failed_to("move an earlier file aside", err);
    LOG(LOG_WARNING, "moved a file that did not load aside for a new session's", {"file", aside});
    return true;
}

static bool publish(struct store *store, int folder, const char *unfinished, struct session *session,
                    unsigned long version, struct error *err) {
    char name[FILE_NAME_SIZE];
    bool ok = true;
    file_name(session, name);
    pthread_mutex_lock(&store->names);
    if (session->removed) {
        ok = error_set(err, ERR_NOT_FOUND, "session '%s' was deleted meanwhile", session->name);
    } else if (version > session->saved_version) {
        ok = (session->has_file || keep_unloaded(folder, name, err)) &&
             (!renameat(folder, unfinished, folder, name) || failed_to("rename the save", err));
        session->has_file |= ok;
        ok = ok && ((!fsync(folder) && !fsync(store->folder)) || failed_to("sync the state folder", err));
        if (ok) session->saved_version = version;
    }
    pthread_mutex_unlock(&store->names);
    return ok;
}

static bool write_snapshot(struct store *store, int folder, struct session *session,
                           const struct session_snapshot *snapshot, struct error *err) {
    char unfinished[sizeof UNFINISHED + RANDOM_NAME_SIZE] = UNFINISHED;
    random_name(unfinished + strlen(UNFINISHED));
    int fd = openat(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) return failed_to("create a file", err);
    bool ok = archive_write(fd, snapshot, err) && (!fsync(fd) || failed_to("sync the save", err));
    close(fd);
    ok = ok && publish(store, folder, unfinished, session, snapshot->version, err);
    unlinkat(folder, unfinished, 0);
    return ok;
}

static bool is_saved(struct store *store, const struct session *session) {
    pthread_mutex_lock(&store->names);
    bool saved = session->saved_version == session->version;
    pthread_mutex_unlock(&store->names);
    return saved;
}

bool store_save(struct store *store, const struct tenant *tenant, struct session *session,
                struct error *err) {
    if (is_saved(store, session)) return true;
    struct session_snapshot snapshot;
    mkdirat(store->folder, tenant->name, 0700);
    int folder = open_tenant_folder(store, tenant->name);
    bool ok = folder >= 0 || failed_to("open the tenant's folder", err);
    if (ok) {
        ok = session_snapshot(session, &snapshot, err) &&
             write_snapshot(store, folder, session, &snapshot, err);
        session_snapshot_clear(&snapshot);
        close(folder);
    }
    if (!ok && err->code == ERR_STORAGE)
        error_prefix(err, "the session was not saved, and any earlier save stands");
    return ok;
}

struct walk {
    struct store *store;
    struct tenant *tenant;
    bool ok;
};

static void save_or_log(struct session *session, void *context) {
    struct walk *walk = context;
    struct error err;
    if (store_save(walk->store, walk->tenant, session, &err)) return;
    LOG(LOG_ERROR, "cannot save a session", {"tenant", walk->tenant->name}, {"session", session->name},
        {"detail", err.message});
    walk->ok = false;
}

bool store_save_all(struct store *store, struct tenants *tenants) {
    struct walk walk = {store, tenants->first, true};
    for (; walk.tenant; walk.tenant = walk.tenant->next)
        registry_visit_alone(&walk.tenant->sessions, save_or_log, &walk);
    return walk.ok;
}

static bool remove_file(const struct store *store, const struct tenant *tenant, struct session *session,
                        struct error *err) {
    char name[FILE_NAME_SIZE];
    int folder = session->has_file ? open_tenant_folder(store, tenant->name) : -1;
    bool ok = !session->has_file ||
              (folder >= 0 && !unlinkat(folder, file_name(session, name), 0) && !fsync(folder)) ||
              errno == ENOENT || failed_to("delete the session's save", err);
    if (folder >= 0) close(folder);
    session->has_file &= !ok;
    session->removed = ok;
    return ok;
}

bool store_delete_session(struct store *store, struct tenant *tenant, struct session *session,
                          struct error *err) {
    if (store) pthread_mutex_lock(&store->names);
    bool ok = !store || remove_file(store, tenant, session, err);
    if (ok) registry_delete(&tenant->sessions, session);
    if (store) pthread_mutex_unlock(&store->names);
    return ok;
}

static void remove_or_log(struct session *session, void *context) {
    const struct walk *walk = context;
    struct error err;
    if (walk->store && !remove_file(walk->store, walk->tenant, session, &err))
        LOG(LOG_WARNING, "an expired session's save stays", {"tenant", walk->tenant->name},
            {"session", session->name}, {"detail", err.message});
}

void store_expire_sessions(struct store *store, struct tenant *tenant) {
    if (store) pthread_mutex_lock(&store->names);
    registry_expire(&tenant->sessions, remove_or_log, &(struct walk){store, tenant});
    if (store) pthread_mutex_unlock(&store->names);
}

static bool restore_session(struct tenant *tenant, int folder, const char *file, struct error *err) {
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)(strlen(file) - strlen(SUFFIX)), file);
    if (!name_check_label("session", name, err)) return false;
    int fd = openat(folder, file, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return failed_to("open it", err);
    struct session *session = registry_open(&tenant->sessions, name, &(bool){0}, err);
    bool ok = session && archive_read(fd, session, err);
    if (ok) {
        session->has_file = true;
        session->saved_version = session->version;
    } else if (session) {
        registry_delete(&tenant->sessions, session);
    }
    session_release(session);
    close(fd);
    return ok;
}

static bool ends_with(const char *text, const char *suffix) {
    return strlen(text) > strlen(suffix) && !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

static void restore_tenant(const struct store *store, struct tenants *tenants, const char *name) {
    struct dirent **files;
    struct error err;
    int folder = open_tenant_folder(store, name);
    if (folder < 0 && errno == ENOTDIR) return;
    struct tenant *tenant = folder < 0 ? NULL : tenants_open(tenants, name);
    int count = tenant ? scandirat(folder, ".", &files, NULL, alphasort) : -1;
    if (count < 0)
        LOG(LOG_ERROR, "cannot read a tenant's folder", {"tenant", name}, {"detail", strerror(errno)});
    for (int i = 0; i < count; free(files[i++])) {
        const char *file = files[i]->d_name;
        if (!strncmp(file, UNFINISHED, strlen(UNFINISHED)))
            unlinkat(folder, file, 0);
        else if (ends_with(file, SUFFIX) && !restore_session(tenant, folder, file, &err))
            LOG(LOG_ERROR, "cannot restore a session; its file is kept", {"tenant", name}, {"file", file},
                {"detail", err.message});
    }
    if (count >= 0) free((void *)files);
    if (folder >= 0) close(folder);
}

void store_restore(struct store *store, struct tenants *tenants) {
    struct dirent **folders;
    int count = scandirat(store->folder, ".", &folders, NULL, alphasort);
    if (count < 0) LOG(LOG_ERROR, "cannot read the state folder", {"detail", strerror(errno)});
    for (int i = 0; i < count; free(folders[i++]))
        if (name_check_label("tenant", folders[i]->d_name, &(struct error){0}))
            restore_tenant(store, tenants, folders[i]->d_name);
    if (count >= 0) free((void *)folders);
}
