// Multiplies two matrices with a kernel that was built ahead of time: on one thread, then on four, then wrongly.
#include <stdlib.h>
#include <string.h>

#include "matmul.h"
#include "pool.h"

enum { M = 300, K = 200, N = 250, WORKERS = 4 };

static float a[M][K], b[K][N], alone[M][N], together[M][N];

static DLTensor matrix(void *data, int64_t *shape) {
    return (DLTensor){.data = data, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
}

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

int main(void) {
    for (int k = 0; k < K; k++) {
        for (int m = 0; m < M; m++) a[m][k] = (float)m;
        for (int n = 0; n < N; n++) b[k][n] = (float)n / K;
    }
    DLTensor A = matrix(a, (int64_t[]){M, K}), B = matrix(b, (int64_t[]){K, N}), C = matrix(alone, (int64_t[]){M, N});

    // With no context, the call works alone and allocates what it needs.
    require(matmul(&A, &B, &C, NULL) == TCOMP_OK, "the call with no context");
    printf("C[6][7] = %.1f\n", alone[6][7]);

    // A context lends it threads, a workspace, and a place for errors.
    tcomp_error error;
    char text[200];
    tcomp_context context = {.parallel_for = pool_parallel_for, .workers = WORKERS, .error = &error};
    context.pool = pool_start(WORKERS);
    require(context.pool != NULL, "starting threads");
    require(matmul_shapes(&A, &B, C.shape, &context.workspace_bytes, &context) == TCOMP_OK, "asking for shapes");
    context.workspace = aligned_alloc(TCOMP_WORKSPACE_ALIGN, context.workspace_bytes);
    C.data = together;
    require(matmul(&A, &B, &C, &context) == TCOMP_OK, "the call with a context");
    require(memcmp(alone, together, sizeof alone) == 0, "the same bits on any number of threads");
    printf("%d threads gave the same bits, with %zu bytes of workspace\n", WORKERS, context.workspace_bytes);

    require(matmul(&A, &A, &C, &context) == TCOMP_ERROR_SHAPE, "refusing a wrong shape");
    printf("matmul(A, A): %s\n", tcomp_describe(&error, text, sizeof text));

    free(context.workspace);
    pool_stop(context.pool);
    return 0;
}
