# make                               ./saturatr, for this machine
# make CC=aarch64-linux-gnu-gcc      for arm64
OUT ?= saturatr
CFLAGS ?= -O2
SOURCES := $(wildcard *.c)

# Always built anew: it takes seconds, and a binary for another processor is never left in place.
.PHONY: all
all:
	$(CC) $(CFLAGS) -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Wall -Wextra -Werror \
		-static -s $(SOURCES) -o "$(OUT)"
