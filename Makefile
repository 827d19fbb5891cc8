# Blender's Python module is built for Python 3.11 (Blender 4.2 to 5.0) or 3.13 (5.1 and later).
PYTHON ?= $(shell for p in python3 python3.13 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 13)))' 2>/dev/null \
	&& echo $$p && break; done)
VENV ?= .venv
# A Blender version such as 4.5; by default the newest for this Python.
BPY ?=
# A Blender executable, for the targets that need a window or the real program; by default on PATH.
BLENDER ?=

# More arguments for pytest, such as -k knee.
TESTS ?=
# How many processes run the tests; 0 runs them in pytest's own.
WORKERS ?= auto

RUN = $(VENV)/bin/python
READY = $(VENV)/.ready$(BPY)
PYTEST = GH_IK_LOCK_EXPECTED_BLENDER=$(BPY) $(RUN) -m pytest -q -n $(WORKERS) --dist worksteal
FIND_BLENDER = blender=$$(BLENDER="$(BLENDER)" tools/find_blender.sh)
WINDOW_TESTS = $(wildcard tools/window_*.py)

# Programs that read the tests' glTF files. Without Node.js those tests are skipped.
READERS = $(if $(shell command -v npm),tests/readers/node_modules)

.PHONY: demo clips test test-all test-executable test-window lint build bench bench-size score screenshots

$(READY): pyproject.toml
	@test -n "$(PYTHON)" || { echo "Install Python 3.11 or 3.13, or set PYTHON."; exit 1; }
	@# Making it again over one from another Python would leave a mix of the two, which crashes.
	$(RUN) -m pip list >/dev/null 2>&1 || $(PYTHON) -m venv --clear $(VENV)
	$(RUN) -m pip install --quiet --editable '.[bpy,test,lint]' $(if $(BPY),'bpy==$(BPY).*')
	rm -f $(VENV)/.ready*
	touch $@

tests/readers/node_modules: tests/readers/package.json
	npm install --silent --no-package-lock --prefix tests/readers
	touch $@

demo: $(READY)
	$(RUN) -m tools.demo $(if $(CLIP),"$$CLIP")

clips:
	@$(or $(PYTHON),python3) -m tools.get_clips

test: $(READY) $(READERS)
	$(PYTEST) -m 'not slow' $(TESTS)

test-all: $(READY) $(READERS)
	$(PYTEST) $(TESTS)

test-executable: $(READY) $(READERS)
	$(FIND_BLENDER) && tools/in_blender.sh "$$blender" $(RUN) -q $(TESTS)

test-window:
	@$(FIND_BLENDER) || exit; failed=0; for script in $(WINDOW_TESTS); do echo $$script; \
		tools/in_window.sh "$$blender" $$script || failed=1; done; exit $$failed

lint: $(READY)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

build: $(READY)
	$(RUN) -m tools.build dist

bench: $(READY)
	@missed=0; for name in bake auto_lock character playback pull reach touch retarget find_loop; do \
		$(RUN) -m tools.bench_$$name || missed=1; done; exit $$missed

bench-size: $(READY)
	$(RUN) -m tools.bench_size

score: $(READY)
	@missed=0; for name in slide ground; do \
		$(RUN) -m tools.score_$$name || missed=1; done; \
	for script in $(wildcard $(patsubst %,../shared/tools/score_%.py,reach clips retarget)); do \
		$(RUN) $$script || missed=1; done; exit $$missed

screenshots: $(READY)
	$(FIND_BLENDER) && tools/in_window.sh "$$blender" tools/screenshots.py
	$(RUN) -m tools.readme_animation
	$(RUN) -m tools.retarget_picture
	$(RUN) -m tools.touch_picture
