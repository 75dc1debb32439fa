# `make run` builds the kernel and the program, and runs it. TCOMP is the compiler, and OUT a folder for what is built.
TCOMP ?= tcomp
OUT ?= out
CFLAGS ?= -std=c11 -O2 -Wall -Wextra -Werror

$(OUT)/main: main.c pool.c pool.h $(OUT)/matmul.o
	$(CC) $(CFLAGS) -I$(OUT) -pthread main.c pool.c $(OUT)/matmul.o -lm -o $@

# This writes matmul.h too.
$(OUT)/matmul.o: ../matmul.tc
	$(TCOMP) build $< --out-dir $(OUT)

run: $(OUT)/main
	$(OUT)/main

.PHONY: run
