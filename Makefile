# Short names for what CMake and tools/ do. Each target first installs what it needs.
#
#   make         build/weir
#   make demo    a job on a local Kafka that is killed half way and loses nothing
#   make test    all tests;                    ARGS go to ctest:  make test ARGS='-L unit'
#   make bench   Weir beside Flink;            ARGS go to tests/bench/run:  make bench ARGS=--quick
#   make soak    the long fault tests
#   make lint    formatting and static checks; ARGS go to tools/lint:  make lint ARGS=--fix
#   make clean

BUILD ?= build
JOBS ?= $(shell nproc)
SIM_SEEDS ?= 50000

export WEIR_PROGRAM = $(abspath $(BUILD))/weir
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: weir demo test bench soak lint clean

# $(call configure,PURPOSES,FLAGS) installs for all purposes at once, then runs CMake.
configure = tools/setup build $(1) >/dev/null && \
	cmake -S . -B $(BUILD) --log-level=WARNING -DCMAKE_PREFIX_PATH="$$(tools/setup build)" \
	$(2) $(CMAKE_FLAGS)
compile = cmake --build $(BUILD) --parallel $(JOBS) --target

weir:
	@$(call configure)
	@$(compile) weir

demo:
	@$(call configure,python kafka)
	@$(compile) weir
	@tools/python -u tools/demo

test:
	@$(call configure,unit python kafka,-DWEIR_TESTS=ON)
	@$(compile) all
	@tools/kafka run -- ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure \
		--no-tests=error $(ARGS)

bench:
	@$(call configure,unit python kafka,-DWEIR_TESTS=ON)
	@$(compile) weir bench_tool
	@tools/python -u tests/bench/run $(ARGS)

soak:
	@$(call configure,unit python kafka,-DWEIR_TESTS=ON)
	@$(compile) weir sim_test
	WEIR_SIM_SEEDS=$(SIM_SEEDS) $(BUILD)/tests/sim_test
	tools/python -m pytest -m soak --capture=no $(ARGS)

lint:
	@$(call configure,unit python lint,-DWEIR_TESTS=ON)
	@WEIR_BUILD=$(BUILD) tools/lint $(ARGS)

clean:
	rm -rf $(BUILD)
