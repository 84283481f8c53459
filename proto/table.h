/* An intrusive hash table with byte keys, in insertion order: uthash, with its macros expanded once. */
#pragma once

#include "proto/base.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct table_entry {
    UT_hash_handle hh;
};

struct table {
    struct table_entry *first;
};

/* The key must stay in place while the entry is in the table. False if memory ran out. */
bool table_add(struct table *table, struct table_entry *entry, const void *key, size_t length);
struct table_entry *table_find(const struct table *table, const void *key, size_t length);

/* For a key that is looked for in several tables. */
unsigned table_hash(const void *key, size_t length);
struct table_entry *table_find_hashed(const struct table *table, const void *key, size_t length,
                                      unsigned hash);

void table_remove(struct table *table, struct table_entry *entry);
size_t table_count(const struct table *table);

/* Forgets the entries without freeing them. */
void table_clear(struct table *table);

/* The body may remove or free the current entry. */
#define TABLE_FOREACH(item, table)                                       \
    for (struct table_entry *item = (table)->first, *item##_next = NULL; \
         (item) && (item##_next = (struct table_entry *)(item)->hh.next, true); (item) = item##_next)
