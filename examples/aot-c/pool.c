#include "pool.h"

#include <pthread.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t lock; // Guards all below.
    pthread_cond_t has_tasks, is_done;
    tcomp_tasks tasks;
    const void *environment;
    int64_t count, begun, ended;
    int numbered, started;
    bool is_stopping;
    pthread_t threads[];
};

// Takes tasks until none is left. The lock is held, except while a task runs.
static void work(pool *p, int worker) {
    while (p->begun < p->count) {
        int64_t task = p->begun++;
        tcomp_tasks tasks = p->tasks;
        const void *environment = p->environment;
        pthread_mutex_unlock(&p->lock);
        tasks(environment, task, task + 1, worker);
        pthread_mutex_lock(&p->lock);
        if (++p->ended == p->count) pthread_cond_signal(&p->is_done);
    }
}

static void *serve(void *argument) {
    pool *p = argument;
    pthread_mutex_lock(&p->lock);
    int worker = ++p->numbered;
    for (work(p, worker); !p->is_stopping; work(p, worker)) pthread_cond_wait(&p->has_tasks, &p->lock);
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

pool *pool_start(int workers) {
    pool *p = calloc(1, sizeof(pool) + (size_t)workers * sizeof(pthread_t));
    if (p == NULL) return NULL;
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->has_tasks, NULL);
    pthread_cond_init(&p->is_done, NULL);
    for (; p->started < workers - 1; p->started++) {
        if (pthread_create(&p->threads[p->started], NULL, serve, p) != 0) {
            pool_stop(p);
            return NULL;
        }
    }
    return p;
}

void pool_parallel_for(void *argument, int64_t count, tcomp_tasks tasks, const void *environment) {
    pool *p = argument;
    pthread_mutex_lock(&p->lock);
    p->tasks = tasks;
    p->environment = environment;
    p->count = count;
    p->begun = p->ended = 0;
    pthread_cond_broadcast(&p->has_tasks);
    work(p, 0);
    while (p->ended < count) pthread_cond_wait(&p->is_done, &p->lock);
    pthread_mutex_unlock(&p->lock);
}

void pool_stop(pool *p) {
    pthread_mutex_lock(&p->lock);
    p->is_stopping = true;
    pthread_cond_broadcast(&p->has_tasks);
    pthread_mutex_unlock(&p->lock);
    for (int thread = 0; thread < p->started; thread++) pthread_join(p->threads[thread], NULL);
    pthread_cond_destroy(&p->has_tasks);
    pthread_cond_destroy(&p->is_done);
    pthread_mutex_destroy(&p->lock);
    free(p);
}
