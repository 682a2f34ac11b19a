# Each target makes its own environment. EXTRAS is for `make jetson`.
PYTHON ?= python3
EXTRAS ?= train,tensorrt,realsense
# The releases that the tests run on. Users are not pinned to them.
TEST_TORCH = torch==2.14.1 torchvision==0.29.1
DEV = .venv-dev/bin
GPU_PYTHON ?= $(firstword $(wildcard $(VIRTUAL_ENV:%=%/bin/python) .venv/bin/python) $(PYTHON))
# The tests start hundreds of interpreters, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest bench gpu-check jetson renderers

demo: .venv/installed
	.venv/bin/sillnet-edge demo

test: lint pytest

lint: .venv-dev/test.installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

pytest: .venv-dev/test.installed
	OMP_NUM_THREADS=1 $(DEV)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

bench: .venv-dev/bench.installed .venv-peers/installed
	$(DEV)/python bench/run.py $(ARGS)

# After any change to the renderer, whose graphs are shipped.
renderers: .venv-dev/test.installed
	$(DEV)/python -m sillnet_edge.train.symbols.graphs

# In the environment that has TensorRT. ARGS=--dry-run does it all on the CPU.
gpu-check: .venv-peers/installed
	$(GPU_PYTHON) bench/gpu_check.py $(ARGS)

# JetPack's own numpy, OpenCV and TensorRT stay in use; pycuda compiles against its CUDA.
# Ubuntu 22.04's pip lets the system's packages into a build's environment, and so fails.
jetson:
	$(PYTHON) -m venv --system-site-packages .venv
	.venv/bin/python -m pip install --upgrade pip
	PATH=/usr/local/cuda/bin:$$PATH .venv/bin/pip install "numpy<2" ".[$(EXTRAS)]"

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile --editable .
	touch $@

# Most of torch's modules are never imported, so each is compiled only when it is.
.venv-dev/%.installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	$(DEV)/pip install --quiet --no-compile $(TEST_TORCH) --editable ".[$*]"
	touch $@

# Ultralytics is AGPL, so it gets an environment of its own and is only ever timed.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet ultralytics onnx onnxslim onnxruntime onnxscript
	touch $@
