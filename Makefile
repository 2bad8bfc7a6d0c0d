# The newest Python that the test wheels of ROS 2 and TensorRT have builds for.
PYTHON ?= $(shell command -v python$(file < .python-version) || echo python3)
BIN := .venv/bin
# A sourced ROS 2 would mix its own packages with the pinned ones.
unexport PYTHONPATH AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH ROS_DISTRO
unexport LD_LIBRARY_PATH RMW_IMPLEMENTATION

.PHONY: setup demo lint test gpu benchmark pins

setup: .venv/installed

.venv/installed: requirements/dev.txt setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@# The ROS 2 wheels name an include folder of the machine that built them.
	find .venv/share -name '*rosidl_generator_pyExport.cmake' \
		-exec sed -i -E 's|/opt/python/[^";]*;?||g' {} +
	touch $@

demo: setup
	$(BIN)/fiery demo $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest $(ARGS)

# The GPU's tests and benchmark, in one table: see docs/gpu.md.
gpu: setup
	$(BIN)/python benchmarks/gpu.py $(ARGS)

# AUTHORS is a checkout of wayveai/fiery: see docs/performance.md.
benchmark: setup
	PYTHONPATH=test $(BIN)/python benchmarks/replay.py
	PYTHONPATH=test $(BIN)/python benchmarks/commands.py
	PYTHONPATH=test $(BIN)/python benchmarks/steps.py
	PYTHONPATH=test $(BIN)/python benchmarks/video.py
	PYTHONPATH=test:benchmarks $(BIN)/python benchmarks/live
	PYTHONPATH=test $(BIN)/python benchmarks/batches.py
	PYTHONPATH=test $(BIN)/python benchmarks/shoot.py
ifdef AUTHORS
	$(BIN)/pip install --quiet efficientnet-pytorch==0.7.0 fvcore pyquaternion
	PYTHONPATH=test $(BIN)/python benchmarks/speed.py "$$AUTHORS"
endif

# Needs uv. Keeps the versions that are pinned already, unless ARGS=--upgrade.
pins:
	uv pip compile setup.cfg requirements/dev.in --universal --python-version 3.10 \
		--no-annotate --custom-compile-command "make pins" --output-file requirements/dev.txt $(ARGS)
