# Targets and variables are described in man/fabmark-develop.7.md.

PREFIX ?= /usr/local
# Put before the installed programs' names, so that they can sit beside fabtests'.
PROGRAM_PREFIX ?=
BUILD ?= build
PKG_CONFIG ?= pkg-config
# Debian's Python modules belong to the system's interpreter, which may not be first on PATH.
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
# Each has namespaces of its own. Much of a test's time is spent asleep.
TEST_JOBS ?= 4
FUZZERS ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 60
BENCH_PARTS ?= rivals features tuning verdicts large_report nodes

# CUDA support needs only the toolkit's headers; an empty CUDA_HOME leaves it out.
CUDA_HOME ?= $(patsubst %/include/cuda_runtime_api.h,%,$(firstword \
	$(wildcard $(addsuffix /include/cuda_runtime_api.h,/usr/local/cuda /opt/cuda /usr))))
CUDA_FLAGS := $(if $(CUDA_HOME),-DHAVE_CUDA -idirafter $(CUDA_HOME)/include)

# Only the multinode programs link PMIx; an empty PMIX leaves it out.
PMIX ?= $(shell $(PKG_CONFIG) --exists pmix 2>/dev/null && echo pmix)
PMIX_FLAGS := $(if $(PMIX),-DHAVE_PMIX $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PMIX))))

PACKAGES := libfabric jansson hwloc
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Expanded late, so that the targets that install the packages can run without them.
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -Icommon $(CUDA_FLAGS) $(shell $(PKG_CONFIG) --cflags $(PACKAGES))
COMPILE = $(CC) $(LANGUAGE) -pthread $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
LIBS = $(LDFLAGS) $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm -lrt -ldl

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

LIBRARY := $(BUILD)/libfabmark.a
PROGRAMS := $(patsubst %.c,$(BUILD)/bin/fi_%,$(notdir $(wildcard benchmarks/*.c functional/*.c)))
PROGRAMS := $(PROGRAMS:%/fi_sighandler_test=%/sighandler_test)
SCRIPTS := $(BUILD)/bin/fabmark $(BUILD)/bin/runfabtests.sh
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(BUILD)/tests/libstrict.so $(BUILD)/tests/offender \
	$(if $(CUDA_HOME),$(BUILD)/tests/cuda/libcuda.so.1)
BARE_LOOP := $(BUILD)/bench/bare_loop

.PHONY: all demo check check-gpu test test-sanitized fuzz soak lint bench mutants clean libraries
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(SCRIPTS)

libraries:
	@scripts/setup --check $(PKG_CONFIG) $(PACKAGES)

$(BUILD)/obj/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

# Filling and checking run at the speed of memory only if vectorised.
$(BUILD)/obj/common/base/pattern.o: override CFLAGS += -O3
$(BUILD)/obj/tests/strict/%.o $(BUILD)/obj/tests/cuda/%.o: override CFLAGS += -fPIC

$(BUILD)/obj/common/cluster/launcher.o: override CPPFLAGS += $(PMIX_FLAGS)
$(BUILD)/bin/fi_multinode $(BUILD)/bin/fi_multinode_coll: LIBS += $(if $(PMIX),$(shell $(PKG_CONFIG) --libs $(PMIX)))

$(BUILD)/obj/common/conform/known.o: functional/known-failures.jsonl

$(LIBRARY): $(call objects,common/*/*.c functional/*/*.c)
	@rm -f $@
	@$(AR) rcs $@ $^

define link
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(COMPILE) -o $@ $^ $(1) $(LIBS)
endef

$(BUILD)/bin/fi_%: $(BUILD)/obj/benchmarks/%.o $(LIBRARY)
	$(call link)

$(BUILD)/bin/fi_%: $(BUILD)/obj/functional/%.o $(LIBRARY)
	$(call link)

$(BUILD)/bin/sighandler_test: $(BUILD)/obj/functional/sighandler_test.o $(LIBRARY)
	$(call link)

$(BUILD)/bin/fabmark: $(shell find scripts/fabmark -name __pycache__ -prune -o -print)
	@rm -rf $(BUILD)/obj/app && mkdir -p $(BUILD)/obj/app $(@D)
	@echo "ZIP $@"
	@cp -RL scripts/fabmark $(BUILD)/obj/app
	@$(PYTHON) -m zipapp -p '/usr/bin/env $(PYTHON)' -m fabmark.cli:main -o $@ $(BUILD)/obj/app
	@chmod +x $@

$(BUILD)/bin/runfabtests.sh: scripts/runfabtests.sh
	@install -D -m 755 $< $@

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(LIBRARY)
	$(call link,-lcmocka)

$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY)
	$(call link,-fsanitize=fuzzer)

$(BUILD)/tests/libstrict.so: $(call objects,tests/strict/*.c)
	$(call link,-shared)

$(BUILD)/tests/cuda/libcuda.so.1: $(call objects,tests/cuda/*.c)
	$(call link,-shared)
	@ln -sf $(@F) $(@D)/libcudart.so.13

$(BUILD)/tests/offender: $(call objects,tests/strict/selftest/*.c)
	$(call link)

$(BARE_LOOP): $(call objects,scripts/bench/*.c)
	$(call link)

demo:
	@scripts/setup build
	@$(MAKE) --no-print-directory -j$$(nproc) all
	$(BUILD)/bin/fi_rma_bw --local -p shm

check:
	@scripts/setup build test
	@$(MAKE) --no-print-directory -j$$(nproc) test

test: all $(if $(findstring sanitize,$(CFLAGS)),,man) $(UNIT_TESTS) $(TEST_TOOLS)
	TEST_BUILD=$(abspath $(BUILD)) scripts/isolate $(PYTHON) -m pytest -q \
		$(if $(filter-out 1,$(TEST_JOBS)),-d --tx '$(TEST_JOBS)*popen//python=scripts/isolate $(PYTHON)') \
		$(PYTEST_FLAGS)

test-sanitized:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' test

fuzz:
	@scripts/setup build fuzz
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' $(addprefix fuzz-,$(FUZZERS))

fuzz-%: $(BUILD)/tests/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=5 -close_fd_mask=2 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$* tests/fuzz/seeds/$*

soak: all
	scripts/isolate $(PYTHON) scripts/soak/soak.py --bin $(BUILD)/bin $(SOAK_FLAGS)

check-gpu: all
	$(PYTHON) scripts/gpu/check.py --bin $(BUILD)/bin $(GPU_FLAGS)

lint: | libraries
	@PYTHON=$(PYTHON) scripts/lint $(LANGUAGE) $(PMIX_FLAGS) $(WARNINGS)

mutants: all $(BUILD)/tests/libstrict.so
	PYTHONPATH=scripts scripts/isolate $(PYTHON) scripts/mutants/mutants.py --build $(BUILD) $(MUTANTS_FLAGS)

bench:
	@set -e; for part in $(BENCH_PARTS); do $(MAKE) --no-print-directory bench-$$part; done

bench-rivals bench-tuning: bench-%: all $(BARE_LOOP)
	$(PYTHON) scripts/bench/$*.py --bin $(BUILD)/bin --bare $(BARE_LOOP) $(BENCH_FLAGS)

bench-%: all
	scripts/isolate $(PYTHON) scripts/bench/$*.py --bin $(BUILD)/bin $(BENCH_FLAGS)

include scripts/install.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
