#include "server/state/store.h"

#include "server/monitor/log.h"
#include "server/state/archive.h"
#include "server/state/folder.h"
#include "server/state/save_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED ".unfinished-" /* the start of a file's name while it is being written */

struct store {
    struct folder folder;
    /* Held while a name in the folder changes, and guards the folder and what each session knows of its save.
     * A session leaves its registry under it too, so its late save cannot replace a namesake's, nor its
     * deletion remove one. No HTTP thread takes it. */
    pthread_mutex_t names;
};

/* A save that does not have its name yet. */
struct draft {
    int directory;
    char name[sizeof UNFINISHED + RANDOM_NAME_SIZE];
    unsigned long version;
    struct save_mark mark;
};

struct store *store_open(const char *path, struct error *err) {
    struct store *store = host_alloc(sizeof *store);
    if (!store) return (void)error_no_memory(err), NULL;
    *store = (struct store){{path, -1}, PTHREAD_MUTEX_INITIALIZER};
    return folder_follow(&store->folder, err) ? store : (store_close(store), NULL);
}

void store_close(struct store *store) {
    if (store) folder_close(&store->folder);
    free(store);
}

/* The tenant's directory where it should be now, or -1. */
static int open_for_saving_locked(struct store *store, const struct tenant *tenant, struct error *err) {
    if (!folder_follow(&store->folder, err)) return -1;
    mkdirat(store->folder.fd, tenant->name, 0700);
    int directory = folder_open_tenant(&store->folder, tenant->name);
    if (directory < 0) storage_failed_to("open the tenant's folder", err);
    return directory;
}

static bool is_saved_locked(int directory, const struct session *session, unsigned long version) {
    return session->saved_version >= version && save_file_inspect(directory, session) == SAVE_INTACT;
}

static bool rename_locked(const struct store *store, int directory, struct session *session,
                          const struct draft *draft, struct error *err) {
    if (!save_file_replace(directory, session, draft->directory, draft->name, err)) return false;
    bool durable = !fsync(directory) && !fsync(store->folder.fd);
    session->saved_file = draft->mark;
    session->saved_version = durable ? draft->version : 0;
    return durable || storage_failed_to("sync the state folder", err);
}

/* The directory is looked for again, since it may have moved while the draft was written. */
static bool publish(struct store *store, const struct tenant *tenant, struct session *session,
                    const struct draft *draft, struct error *err) {
    pthread_mutex_lock(&store->names);
    bool ok = !session->removed ||
              error_set(err, ERR_NOT_FOUND, "session '%s' was deleted meanwhile", session->name);
    int directory = ok ? open_for_saving_locked(store, tenant, err) : -1;
    ok = directory >= 0 && (is_saved_locked(directory, session, draft->version) ||
                            rename_locked(store, directory, session, draft, err));
    pthread_mutex_unlock(&store->names);
    if (directory >= 0) close(directory);
    return ok;
}

static bool write_draft(struct draft *draft, struct session *session, struct error *err) {
    int fd = openat(draft->directory, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) return storage_failed_to("create a file", err);
    struct session_snapshot snapshot;
    bool ok = session_snapshot(session, &snapshot, err) && archive_write(fd, &snapshot, err);
    draft->version = snapshot.version;
    draft->mark = save_file_seal(fd);
    session_snapshot_clear(&snapshot);
    ok = ok && (!fsync(fd) || storage_failed_to("sync the save", err));
    close(fd);
    return ok;
}

static bool save(struct store *store, const struct tenant *tenant, struct session *session,
                 struct error *err) {
    pthread_mutex_lock(&store->names);
    struct draft draft = {open_for_saving_locked(store, tenant, err), UNFINISHED};
    bool ok = draft.directory >= 0;
    bool wanted = ok && !is_saved_locked(draft.directory, session, session->version);
    pthread_mutex_unlock(&store->names);
    if (wanted) {
        random_name(draft.name + strlen(UNFINISHED));
        ok = write_draft(&draft, session, err) && publish(store, tenant, session, &draft, err);
        unlinkat(draft.directory, draft.name, 0);
    }
    if (draft.directory >= 0) close(draft.directory);
    if (!ok && err->code == ERR_STORAGE)
        error_prefix(err, "the session was not saved, and any earlier save stands");
    return ok;
}

bool store_save(struct store *store, struct tenant *tenant, struct session *session, struct error *err) {
    const char *warning = session_set_warning(session, NULL);
    bool ok = save(store, tenant, session, err);
    if (ok) unrestored_supersede(&tenant->sessions.unrestored, session->name);
    if (!ok && warning) session_set_warning(session, warning);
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
    if (save(walk->store, walk->tenant, session, &err)) return;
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

static bool remove_from_folder(struct store *store, const struct tenant *tenant,
                               const struct session *session, struct error *err) {
    if (!folder_follow(&store->folder, err)) return false;
    int directory = folder_open_tenant(&store->folder, tenant->name);
    if (directory < 0)
        return errno == ENOENT || errno == ENOTDIR || storage_failed_to("open the tenant's folder", err);
    bool ok = save_file_remove(directory, session, err) &&
              (!fsync(directory) || storage_failed_to("sync the state folder", err));
    close(directory);
    return ok;
}

/* A file under the name of a session that was never saved is not its own, and stays. */
static bool remove_file(struct store *store, const struct tenant *tenant, struct session *session,
                        struct error *err) {
    if (session->saved_file.bytes && !remove_from_folder(store, tenant, session, err)) return false;
    session->saved_file = (struct save_mark){0};
    session->removed = true;
    return true;
}

bool store_delete_session(struct store *store, struct tenant *tenant, struct session *session,
                          struct error *err) {
    if (store) pthread_mutex_lock(&store->names);
    bool retired = registry_retire(&tenant->sessions, session, err);
    bool ok = retired && (!store || remove_file(store, tenant, session, err));
    if (ok) registry_delete(&tenant->sessions, session);
    if (retired && !ok) registry_reinstate(&tenant->sessions, session);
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

static bool read_session(struct tenant *tenant, int folder, const char *file, const char *name,
                         struct error *err) {
    int fd = openat(folder, file, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return storage_failed_to("open it", err);
    struct session *session = registry_open(&tenant->sessions, name, NULL, &(bool){0}, err);
    bool ok = session && archive_read(fd, &tenant->sessions, session, err);
    if (ok) {
        session->saved_file = save_file_mark(fd);
        session->saved_version = session->version;
    } else if (session) {
        registry_delete(&tenant->sessions, session);
    }
    session_release(session);
    close(fd);
    return ok;
}

/* False if its base is not there and may yet come. Otherwise it is restored, or reported. */
static bool restore_session(struct tenant *tenant, int folder, const char *file, bool may_wait) {
    char name[NAME_MAX + 1];
    struct error err;
    snprintf(name, sizeof name, "%.*s", (int)(strlen(file) - strlen(SAVE_SUFFIX)), file);
    bool is_named = name_check_session(name, &err);
    if (is_named && read_session(tenant, folder, file, name, &err)) return true;
    if (may_wait && err.code == ERR_ARGUMENT) return false;
    LOG(LOG_ERROR, "cannot restore a session; its file is kept", {"tenant", tenant->name}, {"file", file},
        {"detail", err.message});
    if (is_named && !unrestored_add(&tenant->sessions.unrestored, name, err.message))
        LOG(LOG_ERROR, "memory ran out, so clients will not hear of it", {"file", file});
    return true;
}

static bool ends_with(const char *text, const char *suffix) {
    return strlen(text) > strlen(suffix) && !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

/* A base must be there before the sessions that have it, and each pass adds at least one link to every chain.
 * Frees the list. */
static void restore_files(struct tenant *tenant, int folder, struct dirent **files, int count) {
    for (int pass = 1; pass <= MAX_CHAIN; pass++) {
        int left = 0;
        for (int i = 0; i < count; i++) {
            const char *file = files[i]->d_name;
            bool done = true;
            if (!strncmp(file, UNFINISHED, strlen(UNFINISHED)))
                unlinkat(folder, file, 0);
            else if (ends_with(file, SAVE_SUFFIX))
                done = restore_session(tenant, folder, file, pass < MAX_CHAIN);
            if (done)
                free(files[i]);
            else
                files[left++] = files[i];
        }
        count = left;
    }
    free((void *)files);
}

static void restore_tenant(const struct store *store, struct tenants *tenants, const char *name) {
    struct dirent **files;
    int folder = folder_open_tenant(&store->folder, name);
    if (folder < 0 && errno == ENOTDIR) return;
    struct tenant *tenant = folder < 0 ? NULL : tenants_open(tenants, name);
    int count = tenant ? scandirat(folder, ".", &files, NULL, alphasort) : -1;
    if (count < 0)
        LOG(LOG_ERROR, "cannot read a tenant's folder", {"tenant", name}, {"detail", strerror(errno)});
    else
        restore_files(tenant, folder, files, count);
    if (folder >= 0) close(folder);
}

void store_restore(struct store *store, struct tenants *tenants) {
    struct dirent **folders;
    int count = scandirat(store->folder.fd, ".", &folders, NULL, alphasort);
    if (count < 0) LOG(LOG_ERROR, "cannot read the state folder", {"detail", strerror(errno)});
    for (int i = 0; i < count; free(folders[i++]))
        if (name_check_label("tenant", folders[i]->d_name, &(struct error){0}))
            restore_tenant(store, tenants, folders[i]->d_name);
    if (count >= 0) free((void *)folders);
}
