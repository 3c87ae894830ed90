PYTHON ?= python3
BIN := .venv/bin
# Where the set-up links the messages' libraries.
export LD_LIBRARY_PATH := $(CURDIR)/.venv/lib$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))

.PHONY: setup demo test test-newest

setup: .venv/ready

.venv/ready: scripts/set_up.py setup.py CMakeLists.txt $(wildcard requirements/*.txt msg/*.msg)
	$(PYTHON) scripts/set_up.py
	touch $@

demo: setup
	$(BIN)/pvd demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/python -m pytest -n 2

# All that needs no ROS, as `pip install` gives it: with the newest NumPy and OpenCV.
test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/pip install --quiet . -r requirements/test.txt
	.venv-newest/bin/pip install --quiet --no-deps -r requirements/no-deps.txt
	env -u LD_LIBRARY_PATH -u PYTHONPATH .venv-newest/bin/pytest -n 2 --ignore test/nodes
