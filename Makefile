# symd. `make help` lists the targets, and V=1 shows the commands.

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
CXX_WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2
WARNINGS := $(CXX_WARNINGS) -Wstrict-prototypes
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I.
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(V),,--silent)
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(JOBS)
endif

# SANITIZE instruments the programs. The libraries run inside other programs and never get it.
PROGRAM_FLAGS = $(CFLAGS) $(SANITIZE) -ffunction-sections -fdata-sections

sources = $(sort $(wildcard $(addsuffix /*.c,$(1))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# `deps` installs what the other goals build with, so it goes first even in a parallel make.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))
# Nothing is built until every library has been found: see mk/find-libraries.mk.
LIBRARIES_FOUND := $(BUILD)/libraries/cflags

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

$(BUILD)/obj/%.o: %.c | $(LIBRARIES_FOUND)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(call found,cflags) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(PROGRAM_FLAGS) \
		-MMD -MP -c $< -o $@

include $(sort $(wildcard mk/*.mk))

clean: ## remove the build folder
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile mk/*.mk | sort | expand -t 20

-include $(shell find $(BUILD) -name '*.d' -path '*obj/*' 2>/dev/null)
