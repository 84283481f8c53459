/* The state folder, with a file TENANT/SESSION.safetensors for each saved session. A file is written aside,
 * synced and renamed, so it is always one whole state. Everything here blocks. */
#pragma once

#include "server/tenants/tenant.h"

struct store;

/* Creates the folder if need be, and locks it against other daemons. Borrows the path. */
struct store *store_open(const char *path, struct error *err);
void store_close(struct store *store);

/* Before requests are served. A file that does not load is logged, noted for clients, and left as it is. */
void store_restore(struct store *store, struct tenants *tenants);

/* At a client's request, which accepts the session as it is and so ends any warning. Writes nothing if
 * neither the session nor its file has changed since it was saved. Threads: any. */
bool store_save(struct store *store, struct tenant *tenant, struct session *session, struct error *err);

/* When no request is left. Logs each failure, and returns whether there was none. */
bool store_save_all(struct store *store, struct tenants *tenants);

/* These take a session's save along with it, if there is a store. A base stays. Threads: any. */
bool store_delete_session(struct store *store, struct tenant *tenant, struct session *session,
                          struct error *err);
void store_expire_sessions(struct store *store, struct tenant *tenant);
