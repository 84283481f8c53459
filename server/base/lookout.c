#include "server/base/lookout.h"

#include "proto/host.h"
#include "proto/machine.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <utlist.h>

#define ROUND_SECONDS 0.1

struct lookout {
    pthread_mutex_t lock; /* for the next two */
    struct watch *watches;
    double next_look;
    sem_t alarm;
    atomic_bool alerted, stopping;
    pthread_t thread;
};

/* Returns the time of the next look. */
static double look(struct lookout *lookout, double now, bool on_round, double next_round) {
    struct watch *over = NULL, *watch, *next;
    double next_look = next_round;
    pthread_mutex_lock(&lookout->lock);
    DL_FOREACH_SAFE (lookout->watches, watch, next) {
        if (watch->is_over(watch, on_round)) {
            DL_DELETE(lookout->watches, watch);
            DL_APPEND(over, watch);
        } else if (watch->due_at > now) {
            next_look = LESSER(next_look, watch->due_at);
        }
    }
    lookout->next_look = next_look;
    pthread_mutex_unlock(&lookout->lock);
    DL_FOREACH_SAFE (over, watch, next) watch->end(watch);
    return next_look;
}

static void *keep_watch(void *context) {
    struct lookout *lookout = context;
    for (double next_round = 0; !lookout->stopping;) {
        lookout->alerted = false;
        double now = clock_now();
        bool on_round = now >= next_round;
        if (on_round) next_round = now + ROUND_SECONDS;
        struct timespec until = clock_after(look(lookout, now, on_round, next_round) - now);
        sem_timedwait(&lookout->alarm, &until);
    }
    return NULL;
}

struct lookout *lookout_create(void) {
    struct lookout *lookout = host_alloc(sizeof *lookout);
    if (!lookout) return NULL;
    *lookout = (struct lookout){PTHREAD_MUTEX_INITIALIZER};
    sem_init(&lookout->alarm, 0, 0);
    return pthread_create(&lookout->thread, NULL, keep_watch, lookout) ? (free(lookout), NULL) : lookout;
}

void lookout_destroy(struct lookout *lookout) {
    if (!lookout) return;
    lookout->stopping = true;
    sem_post(&lookout->alarm);
    pthread_join(lookout->thread, NULL);
    free(lookout);
}

void lookout_add(struct lookout *lookout, struct watch *watch) {
    pthread_mutex_lock(&lookout->lock);
    bool is_over = watch->is_over(watch, false);
    if (!is_over) DL_APPEND(lookout->watches, watch);
    if (!is_over && watch->due_at < lookout->next_look) lookout_alert(lookout);
    pthread_mutex_unlock(&lookout->lock);
    if (is_over) watch->end(watch);
}

void lookout_remove(struct lookout *lookout, struct watch *watch) {
    pthread_mutex_lock(&lookout->lock);
    DL_DELETE(lookout->watches, watch);
    pthread_mutex_unlock(&lookout->lock);
}

void lookout_alert(struct lookout *lookout) {
    if (!atomic_exchange(&lookout->alerted, true)) sem_post(&lookout->alarm);
}
