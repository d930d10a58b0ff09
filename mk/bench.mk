# The benchmarks. BENCH passes arguments, as in `make bench BENCH='warm index --input glibc'`.

.PHONY: bench

$(BUILD)/bench/measure: tests/bench/measure.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(WARNINGS) $(WERROR) -O2 -static $^ -o $@

# The two fastest peers: the newest llvm-symbolizer, and gimli's addr2line crate. Debian 13 packages
# the crate with all that it needs, so cargo downloads nothing.
$(BUILD)/bench/llvm-symbolizer: $(BUILD)/newest/llvm/conda-meta/history
	@mkdir -p $(@D)
	ln -sfr $(<D)/../bin/llvm-symbolizer $@

CRATES := $(abspath $(BUILD))/bench/crates
$(CRATES):
	DEBIAN_RELEASE=trixie mk/unpack-debian.sh $(shell dpkg --print-architecture) $@ librust-addr2line-dev

# cargo writes beside the manifest, so it gets a copy.
$(BUILD)/bench/gimli: $(wildcard tests/bench/gimli/*) | $(CRATES)
	mkdir -p $@-source
	cp $^ $@-source
	cd $@-source && MAKEFLAGS= cargo build --quiet --release --offline --target-dir target \
		--config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="$(CRATES)/usr/share/cargo/registry"'
	cp $@-source/target/release/gimli $@

bench: all $(addprefix $(BUILD)/bench/,measure llvm-symbolizer gimli) ## measure symd beside its peers
	PYTHONDONTWRITEBYTECODE=1 $(PYTHON) tests/bench/bench.py --build $(BUILD) $(BENCH)
