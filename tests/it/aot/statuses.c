// Calls objects in ways that are right and wrong, and prints what they say.
#include <stdlib.h>

#include "divide.h"
#include "gather.h"
#include "huge.h"
#include "scan.h"

static _Alignas(64) char workspace[1 << 20];
static float table[3][2] = {{1, 2}, {3, 4}, {5, 6}}, rows[2][2], line[1000], sums[1000];
static int32_t at[2], quotients[2];
static int64_t table_shape[2], at_shape[1], rows_shape[2], line_shape[1] = {1000};
static DLTensor Table, At, Rows, Quotients, Line, Sums;
static tcomp_error error;
static tcomp_context context;

static DLTensor tensor(void *data, uint8_t code, int ndim, int64_t *shape) {
    return (DLTensor){.data = data, .device = {kDLCPU, 0}, .ndim = ndim, .dtype = {code, 32, 1}, .shape = shape};
}

static void reset(void) {
    table_shape[0] = 3, table_shape[1] = at_shape[0] = rows_shape[0] = rows_shape[1] = 2;
    at[0] = 2, at[1] = 1, rows[0][0] = rows[1][1] = 0;
    Table = tensor(table, kDLFloat, 2, table_shape), Rows = tensor(rows, kDLFloat, 2, rows_shape);
    At = tensor(at, kDLInt, 1, at_shape), Quotients = tensor(quotients, kDLInt, 1, at_shape);
    Line = tensor(line, kDLFloat, 1, line_shape), Sums = tensor(sums, kDLFloat, 1, line_shape);
    context = (tcomp_context){.error = &error};
}

static void expect(int expected, int status) {
    char text[200];
    if (status != expected || (status != TCOMP_OK && error.status != status)) printf("WRONG STATUS %d: ", status);
    if (status == TCOMP_OK) printf("ok %g %g\n", rows[0][0], rows[1][1]);
    else printf("%d [%s %d] %s\n", status, error.argument, error.dimension, tcomp_describe(&error, text, sizeof text));
    reset();
}

static void in_order(void *pool, int64_t count, tcomp_tasks tasks, const void *environment) {
    (void)pool;
    tasks(environment, 0, count, 0);
}

#define GATHER(change, expected) ((change), expect(expected, gather(&Table, &At, &Rows, &context)))
#define SCAN(change, expected) ((change), expect(expected, scan(&Line, &Sums, &context)))

int main(void) {
    reset();
    expect(TCOMP_OK, gather(&Table, &At, &Rows, NULL));
    GATHER(Table.strides = ((int64_t[]){2, 1}), TCOMP_OK);
    GATHER((Table.byte_offset = 8, table_shape[0] = 2, at[0] = 0), TCOMP_OK);
    GATHER((at_shape[0] = rows_shape[0] = 1, Rows.strides = (int64_t[]){77, 1}), TCOMP_OK);
    GATHER((at_shape[0] = rows_shape[0] = 0, At.data = NULL, Rows.data = table), TCOMP_OK);
    GATHER((Table.data = at, table_shape[0] = 1, at[0] = at[1] = 0), TCOMP_OK);

    expect(TCOMP_ERROR_NULL, gather(&Table, NULL, &Rows, &context));
    GATHER(At.shape = NULL, TCOMP_ERROR_NULL);
    GATHER(Rows.data = NULL, TCOMP_ERROR_NULL);
    GATHER(At.device.device_type = kDLCUDA, TCOMP_ERROR_DEVICE);
    GATHER(At.dtype.code = kDLUInt, TCOMP_ERROR_TYPE);
    GATHER(Rows.dtype.lanes = 4, TCOMP_ERROR_TYPE);
    GATHER(Table.ndim = 1, TCOMP_ERROR_RANK);
    GATHER(rows_shape[1] = 1, TCOMP_ERROR_SHAPE);
    GATHER(table_shape[0] = -3, TCOMP_ERROR_SHAPE);
    GATHER(table_shape[0] = INT64_C(1) << 31, TCOMP_ERROR_SHAPE);
    GATHER(table_shape[0] = table_shape[1] = rows_shape[1] = INT32_MAX, TCOMP_ERROR_SHAPE);
    GATHER(Table.strides = ((int64_t[]){1, 3}), TCOMP_ERROR_LAYOUT);
    GATHER(Table.byte_offset = 2, TCOMP_ERROR_ALIGNMENT);
    GATHER(Rows.data = &table[2][1], TCOMP_ERROR_OVERLAP);
    GATHER(at[1] = 3, TCOMP_ERROR_INDEX);
    expect(TCOMP_ERROR_ARITHMETIC, divide(&At, 0, &Quotients, &context));

    size_t bytes = 0;
    expect(TCOMP_OK, scan_shapes(&Line, NULL, &bytes, NULL));
    SCAN((context.workspace = workspace, context.workspace_bytes = bytes), TCOMP_OK);
    SCAN((context.workspace = workspace + 8, context.workspace_bytes = bytes), TCOMP_ERROR_WORKSPACE);
    SCAN((context.workspace = Line.data = workspace, context.workspace_bytes = bytes), TCOMP_ERROR_OVERLAP);
    SCAN(context.parallel_for = in_order, TCOMP_ERROR_WORKERS);
    expect(TCOMP_ERROR_SHAPE, huge(-1, &Sums, &context));
    line_shape[0] = 1;
    expect(TCOMP_ERROR_MEMORY, huge(INT32_MAX, &Sums, &context));

    // These messages quote sizes that the scheduler chooses.
    context.workspace = workspace, context.workspace_bytes = 1;
    if (scan(&Line, &Sums, &context) != TCOMP_ERROR_WORKSPACE || error.values[1] != 1) return 1;
    context.workspace = NULL;
    if (huge(1 << 28, &Sums, &context) != TCOMP_ERROR_MEMORY || error.values[0] < INT64_C(1) << 58) return 2;
    if (gather(NULL, &At, &Rows, NULL) != TCOMP_ERROR_NULL) return 3;
    return 0;
}
