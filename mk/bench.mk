# The benchmarks. BENCH passes arguments, as in `make bench BENCH='cold warm --input glibc'`.

.PHONY: bench

$(BUILD)/bench/measure: tests/bench/measure.c
$(BUILD)/bench/libbacktrace: tests/bench/libbacktrace.c
$(BUILD)/bench/libbacktrace: BENCH_LIBRARIES := -lbacktrace -liberty

# libbacktrace comes with gcc, and only gcc finds it.
$(BUILD)/bench/measure $(BUILD)/bench/libbacktrace: | $(AFTER_DEPS)
	@mkdir -p $(@D)
	gcc $(SOURCE_FLAGS) $(WARNINGS) $(WERROR) -O2 -static $^ $(BENCH_LIBRARIES) -o $@

bench: all $(BUILD)/bench/measure $(BUILD)/bench/libbacktrace ## measure symd beside its peers
	PYTHONDONTWRITEBYTECODE=1 $(PYTHON) tests/bench/bench.py --build $(BUILD) $(BENCH)
