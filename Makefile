# Short names for the usual jobs. The build itself is in CMakeLists.txt.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all package test fuzz demo bench lint clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	cmake -S . -B build --log-level=WARNING
	cmake --build build -j $(JOBS) --target hotfeed

package: all
	@scripts/install-packages package
	cd build && cpack -G DEB

test: export HOTFEED_COMPILED = $(CURDIR)/build/compiled
test:
	@scripts/install-packages build package test
	@rm -rf build/compiled && mkdir -p build/compiled
	scripts/run-tests build $(JOBS)
	scripts/run-tests build-asan $(JOBS) -DHOTFEED_SANITIZE=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-g1
	/usr/bin/python3 tests/fuzz/run.py --jobs $(JOBS)

fuzz:
	@scripts/install-packages build test
	/usr/bin/python3 tests/fuzz/run.py --jobs $(JOBS) --seconds 600

demo:
	@scripts/install-packages build demo
	@$(MAKE) all
	@python3 samples/demo.py build/hotfeed build/demo

bench:
	@scripts/install-packages build test suite bench
	cmake -S . -B build --log-level=WARNING -DHOTFEED_TESTS=ON
	cmake --build build -j $(JOBS) --target hotfeed check_traces make_windows
	python3 tests/bench/pgo.py --held-out --all-ways --share-machine --json build/bench/pgo.json
	python3 tests/bench/lookahead.py --json build/bench/lookahead.json
	python3 tests/bench/stacks.py --json build/bench/stacks.json
	python3 tests/bench/latency.py
	tests/bench/faults.py --json build/bench/faults.json
	python3 tests/bench/flame.py
	python3 tests/bench/agent.py --json build/bench/agent.json
	python3 tests/bench/pull.py
	python3 tests/bench/annotate.py --json build/bench/annotate.json
	python3 tests/bench/convert.py --json build/bench/convert.json

lint:
	@scripts/install-packages build test suite lint
	scripts/lint $(JOBS) $(LINT)

clean:
	rm -rf build build-asan build-fuzz
