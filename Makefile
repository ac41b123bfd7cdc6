# Short names for the usual jobs. The build itself is in CMakeLists.txt.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all package check test fuzz demo bench lint clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	cmake -S . -B build --log-level=WARNING
	cmake --build build -j $(JOBS) --target hotfeed

package: all
	@scripts/install-packages package
	cd build && cpack -G DEB

# The quick tests, or with T=NAME those of one file. Without optimization and debug info the build takes least time.
check:
	@scripts/install-packages build check
	@scripts/run-tests $(if $(T),--only '$(T)',--quick) build-check $(JOBS) -DCMAKE_BUILD_TYPE=None

test: export HOTFEED_COMPILED = $(CURDIR)/build/compiled
test:
	@scripts/install-packages build package check test
	@rm -rf build/compiled && mkdir -p build/compiled
	scripts/run-tests build $(JOBS)
	scripts/run-tests build-asan $(JOBS) -DHOTFEED_SANITIZE=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-g1
	/usr/bin/python3 tests/fuzz/run.py --jobs $(JOBS)

fuzz:
	@scripts/install-packages build check test
	/usr/bin/python3 tests/fuzz/run.py --jobs $(JOBS) --seconds 600

demo:
	@scripts/install-packages build demo
	@$(MAKE) all
	@python3 samples/demo.py build/hotfeed build/demo

bench:
	@scripts/install-packages build check test suite bench
	cmake -S . -B build --log-level=WARNING -DHOTFEED_TESTS=ON
	cmake --build build -j $(JOBS) --target hotfeed check_traces make_windows
	@$(MAKE) --keep-going $(BENCHMARKS:%=bench-%)

# A target each, so that a missed floor fails the run without ending it.
BENCHMARKS = whole pgo lookahead stacks latency faults flame view agent pull daily annotate convert
bench-pgo: BENCH_OPTIONS += --held-out --all-ways --share-machine
bench-whole: BENCH_OPTIONS += --share-machine
bench-whole bench-pgo bench-lookahead bench-stacks bench-faults bench-agent bench-daily bench-annotate bench-convert: BENCH_OPTIONS += --json build/bench/$*.json
bench-%:
	/usr/bin/python3 tests/bench/$*.py $(BENCH_OPTIONS)

lint:
	@scripts/install-packages build check test suite lint
	scripts/lint $(JOBS) $(LINT)

clean:
	rm -rf build build-check build-asan build-fuzz
