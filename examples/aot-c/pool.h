// A small thread pool for a tcomp_context.
#ifndef POOL_H
#define POOL_H

#include "matmul.h"

typedef struct pool pool;

// Starts workers - 1 threads, since the caller of a kernel works too. Returns null if it cannot.
pool *pool_start(int workers);

// A tcomp_parallel_for. A pool serves one call at a time.
void pool_parallel_for(void *pool, int64_t count, tcomp_tasks tasks, const void *environment);

void pool_stop(pool *pool);

#endif
