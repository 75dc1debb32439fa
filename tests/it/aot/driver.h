// What the C program that runs the corpus needs. Inputs come from stdin, and outputs go to stdout.
#include <stdlib.h>
#include <string.h>

static size_t bytes_of(const DLTensor *tensor) {
    size_t bytes = tensor->dtype.bits / 8;
    for (int dimension = 0; dimension < tensor->ndim; dimension++) bytes *= (size_t)tensor->shape[dimension];
    return bytes;
}

// A tensor full of junk.
static DLTensor room(uint8_t code, uint8_t bits, int ndim, int64_t *shape) {
    DLTensor tensor = {NULL, {kDLCPU, 0}, ndim, {code, bits, 1}, shape, NULL, 0};
    tensor.data = memset(malloc(bytes_of(&tensor) + 1), 0x5a, bytes_of(&tensor));
    return tensor;
}

static DLTensor input(uint8_t code, uint8_t bits, int ndim, int64_t *shape) {
    DLTensor tensor = room(code, bits, ndim, shape);
    if (fread(tensor.data, 1, bytes_of(&tensor), stdin) != bytes_of(&tensor)) exit(2);
    return tensor;
}

static void output(const DLTensor *tensor) {
    fwrite(tensor->data, 1, bytes_of(tensor), stdout);
}

// Runs the tasks one at a time, from the last, on each worker in turn.
static void backwards(void *pool, int64_t count, tcomp_tasks tasks, const void *environment) {
    (void)pool;
    while (count--) tasks(environment, count, count + 1, count % 3);
}

static tcomp_error error;
static const tcomp_context context = {NULL, 0, backwards, NULL, 3, &error};

static void require(int status, const char *name) {
    char text[300];
    if (status == TCOMP_OK) return;
    fprintf(stderr, "%s: %s\n", name, tcomp_describe(&error, text, sizeof text));
    exit(1);
}
