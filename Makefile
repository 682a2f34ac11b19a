# Each target makes its own environment. EXTRAS is for `make jetson`.
PYTHON ?= python3
EXTRAS ?= train,tensorrt,realsense
# The release that the tests run on. Users are not pinned to it.
TORCH = torch==2.13.0

.PHONY: demo test bench jetson

demo: .venv/train.installed
	.venv/bin/sillnet-edge demo

test: .venv/test.installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest

bench: .venv/test.installed .venv-peers/installed
	.venv/bin/python bench/run.py $(ARGS)

# JetPack's own numpy, OpenCV and TensorRT stay in use; pycuda compiles against its CUDA.
jetson:
	$(PYTHON) -m venv --system-site-packages .venv
	PATH=/usr/local/cuda/bin:$$PATH .venv/bin/pip install ".[$(EXTRAS)]"

.venv/%.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(TORCH) --editable ".[$*]"
	touch $@

# Ultralytics is AGPL, so it gets an environment of its own and is only ever timed.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet ultralytics onnx onnxslim onnxruntime onnxscript
	touch $@
