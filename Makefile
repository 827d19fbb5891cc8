# Blender's Python module is built for Python 3.11 (Blender 4.2 to 5.0) or 3.13 (5.1 and later).
PYTHON ?= $(shell for p in python3 python3.13 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 13)))' 2>/dev/null \
	&& echo $$p && break; done)
VENV ?= .venv
# A Blender version such as 4.5; by default the newest for this Python.
BPY ?=
# A Blender executable, for the targets that need a window or the real program.
BLENDER ?= $(or $(shell command -v blender),../shared/tools/blender)

# More arguments for pytest, such as -m 'not slow'.
TESTS ?=

RUN = $(VENV)/bin/python
READY = $(VENV)/.ready$(BPY)

# Programs that read the tests' glTF files. Without Node.js those tests are skipped.
READERS = $(if $(shell command -v npm),tests/readers/node_modules)

.PHONY: demo test test-executable test-window lint build bench score screenshots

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

test: $(READY) $(READERS)
	GH_IK_LOCK_EXPECTED_BLENDER=$(BPY) $(RUN) -m pytest -q $(TESTS)

test-executable: $(READY) $(READERS)
	BLENDER_EXECUTABLE="$(BLENDER)" $(RUN) -m pytest -q -p pytest-blender $(TESTS)

test-window:
	tools/in_window.sh "$(BLENDER)" tools/window_smoke.py
	tools/in_window.sh "$(BLENDER)" tools/window_gestures.py
	tools/in_window.sh "$(BLENDER)" tools/window_table_shot.py
	tools/in_window.sh "$(BLENDER)" tools/window_reach.py

lint: $(READY)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

build: $(READY)
	$(RUN) -m tools.build dist

bench: $(READY)
	@missed=0; for name in bake auto_lock character playback pull; do \
		$(RUN) -m tools.bench_$$name || missed=1; done; exit $$missed

score: $(READY)
	@missed=0; for name in slide ground; do \
		$(RUN) -m tools.score_$$name || missed=1; done; exit $$missed

screenshots: $(READY)
	tools/in_window.sh "$(BLENDER)" tools/screenshots.py
	$(RUN) -m tools.before_after
