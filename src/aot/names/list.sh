#!/usr/bin/env bash
# Writes c_library.txt from this machine's glibc: what it exports, and the macros and types of ISO C's headers.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")"

preprocess() {
    printf '#include <%s.h>\n' assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal \
        stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string threads time uchar wchar wctype |
        cc -std=gnu17 -E "$@" -
}

{
    # A symbol with no default version is kept only for old programs.
    nm -D --defined-only "$(cc -print-file-name=libc.so.6)" "$(cc -print-file-name=libm.so.6)" | grep -oP '\w+(?=@@)'
    preprocess -dM | grep -oP '^#define \K\w+'
    preprocess -P | grep -oP '\b(\w+_t|(atomic|memory_order|thrd|mtx)_\w+)\b|^typedef [^(;{]*\b\K\w+(?=(\[1\])?;)'
    # These are linked statically, or are the compiler's own.
    printf '%s\n' alloca at_quick_exit atexit fd_set memory_order once_flag pthread_atfork
} | grep -v '^_' | sort -u | xargs -n 100 | fmt -w 120 >c_library.txt
