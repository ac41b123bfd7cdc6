# Short names for the usual jobs. The build itself is in CMakeLists.txt.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all test demo lint clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	cmake -S . -B build --log-level=WARNING
	cmake --build build -j $(JOBS) --target hotfeed

test:
	@scripts/install-packages build test
	scripts/run-tests build $(JOBS)
	scripts/run-tests build-asan $(JOBS) -DHOTFEED_SANITIZE=ON -DCMAKE_BUILD_TYPE=Debug

demo:
	@scripts/install-packages build demo
	@$(MAKE) all
	@python3 samples/demo.py build/hotfeed build/demo

lint:
	@scripts/install-packages build test lint
	scripts/lint $(JOBS)

clean:
	rm -rf build build-asan
