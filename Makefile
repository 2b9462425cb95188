# make run            build the kernels, program two emulated cards and run the five workloads;
#                     with TARGET=hw_emu, vector-mult is the RTL in hw/rtl, under Verilator;
#                     with TARGET=hw REHEARSE=1, they run through XRT's path for real cards
# make test           run every test
# make test-unit      run the unit tests of every crate, which need no XRT
# make test-python    build the wheel, install it in a fresh virtual environment and run its tests
# make test-guides    run the commands of the README and the guides, and compare their output;
#                     PAGES=FILE chooses some, and UPDATE=1 writes the output into them
# make test-xrt-2.25  run the integration tests again on XRT 2.25, as root
# make soak           run the tests that take minutes: a million events, kills and mutations
# make test-release   install from the .crate files and from git, and try both, as root
# make lint           run the formatters' checks and the linters
# make check-api      check that the library has all that the released commit had
# make xclbin         build the images for TARGET and PLATFORM, into xclbin/<target>/
# make install        install the xclhost command with cargo
# make wheel          build the Python package, into target/wheels/
# make install-c      install the C and C++ library under PREFIX, which is /usr/local unless given
# make deb            build a Debian package, into target/debian/
# make crates         pack what is committed as cargo's packages, into target/package/
# make clean          remove the program and the emulation images; hardware builds take hours, and stay

TARGET ?= $(or $(XCL_EMULATION_MODE),sw_emu)
PLATFORM ?= u250
IMAGES ?= workloads vector_mult
PREFIX ?= /usr/local
CARGO ?= cargo
REHEARSE ?= $(XCLHOST_REHEARSAL)
# Emulated cards get a command that is quicker to compile. What is packaged, or run on a real card, is a release.
# PROFILE=NAME chooses one profile for both; `dev` is the one that the tests build.
ifneq ($(origin PROFILE),command line)
PROFILE := release
RUN_PROFILE := $(if $(filter hw,$(TARGET)),$(if $(filter 1,$(REHEARSE)),quick,release),quick)
else
RUN_PROFILE := $(PROFILE)
endif

ifeq ($(filter $(TARGET),sw_emu hw_emu hw),)
$(error TARGET is "$(TARGET)": use sw_emu, hw_emu or hw)
endif

built_in = $(or $(CARGO_TARGET_DIR),target)/$(1:dev=debug)
XCLHOST := $(call built_in,$(RUN_PROFILE))/xclhost
PACKAGED_XCLHOST := $(call built_in,$(PROFILE))/xclhost
C_LIBRARY := $(call built_in,$(PROFILE))/libxclhost_c.so
ifeq ($(TARGET) $(REHEARSE),hw 1)
# Rehearsal images have a directory of their own, so that they never take the place of a real build.
MANIFEST := xclbin/rehearsal/workloads.yaml
OUT := xclbin/rehearsal/hw
BUILD_MODE := XCLHOST_REHEARSAL=1
MODE := "$(XCLHOST)" emulate --mode hw --cards 2 --platform '$(PLATFORM)' --
else
MANIFEST := xclbin/workloads.yaml
OUT := xclbin/$(TARGET)
BUILD_MODE := XCLHOST_REHEARSAL=
MODE := $(if $(filter hw,$(TARGET)),env -u XCL_EMULATION_MODE,XCL_EMULATION_MODE=$(TARGET))
endif

# Workload W is hw/W.cpp and xclbin/W.cfg. The image `workloads` has all five, `bench` has
# what `xclhost bench` runs, and `tuned` has the 512-bit kernels.
WORKLOADS := vector_mult vec_add vec_scale async_transfer migration
KERNELS_vector_mult := krnl_VectorMult
KERNELS_vec_add := vec_add_normal_io vec_add_vector_io
KERNELS_vec_scale := VectorMul
KERNELS_async_transfer := factorial
KERNELS_migration := migration_test
PARTS_workloads := $(WORKLOADS)
PARTS_bench := $(filter-out migration,$(WORKLOADS)) vec_add_tuned
PARTS_tuned := vector_mult_tuned vec_add_tuned vec_scale_tuned
parts = $(or $(PARTS_$1),$1)
# These workloads are hw/rtl/W instead. RTL=vector_mult does that for sw_emu too.
RTL ?= $(if $(filter hw_emu,$(TARGET)),vector_mult)
sources = $(if $(filter $1,$(RTL)),$(wildcard hw/rtl/$1/*.sv hw/rtl/$1/*.xml),hw/$1.cpp)

.PHONY: run test test-unit test-python test-guides wheel soak test-release test-xrt-2.25 lint check-api xclbin install install-c deb crates clean setup headers xclhost FORCE

run: xclbin $(MANIFEST)
	$(MODE) "$(XCLHOST)" validate --manifest $(MANIFEST)

# A manifest's paths start from its own directory.
xclbin/rehearsal/%.yaml: xclbin/%.yaml
	install -D -m 644 $< $@

# A test that needs what only some versions of XRT have says so in its name.
test: headers
	@scripts/setup.sh test
	$(CARGO) build --locked --examples
	$(CARGO) test --locked --tests -- --skip _on_new_xrt
	$(CARGO) test --locked --doc

test-unit:
	$(CARGO) test --locked --lib --bins

test-python: wheel headers
	scripts/test-python.sh

test-guides: wheel headers
	@scripts/setup.sh guides
	$(CARGO) build --locked --examples
	scripts/test-guides.sh "$(C_LIBRARY)" $(if $(UPDATE),--update) $(PAGES)

# These modules of tests do not depend on XRT's version, or need what its root lacks.
SAME_ON_ANY_XRT := without_xrt slurm c_interface debugging dataflow check estimates front_end build build_warnings imports \
    fallback manifest_files manual maths headers aliases array_files printing records fixed_point building card_only_mistakes

test-xrt-2.25: headers
	@scripts/setup.sh xrt-2.25
	$(CARGO) build --locked --examples
	$(CARGO) test --locked --test host --config 'target."cfg(unix)".runner = "scripts/on-xrt-2.25.sh"' \
	    -- --skip _on_old_xrt --skip _with_numpy $(SAME_ON_ANY_XRT:%=--skip %::)

soak: setup
	XCLHOST_TEST_SOAK=1 $(CARGO) test --locked --profile $(PROFILE) --lib --test host -- --ignored --nocapture

test-release: setup
	scripts/test-release.sh $(PROFILE)

lint:
	@scripts/setup.sh lint
	scripts/lint.sh

check-api:
	scripts/check-api.sh

xclbin: $(IMAGES:%=$(OUT)/%.xclbin)

install: setup
	$(CARGO) install --locked --path . --target-dir "$(or $(CARGO_TARGET_DIR),target)"

wheel: setup
	@scripts/setup.sh wheel
	$(CARGO) build --locked --profile $(PROFILE)
	scripts/wheel.sh "$(PACKAGED_XCLHOST)" $(PROFILE)

install-c:
	$(CARGO) build --locked --profile $(PROFILE) --package xclhost-capi
	scripts/install-c.sh "$(C_LIBRARY)" "$(DESTDIR)$(PREFIX)"

deb: setup
	$(CARGO) build --locked --profile $(PROFILE) --package xclhost --package xclhost-capi
	scripts/deb.sh "$(PACKAGED_XCLHOST)" "$(C_LIBRARY)" "$(or $(CARGO_TARGET_DIR),target)/debian"

# The bindings and the tests' helpers are not published.
crates:
	rm -f "$(or $(CARGO_TARGET_DIR),target)"/package/xclhost*.crate
	$(CARGO) package --locked --no-verify --workspace $(patsubst %,--exclude xclhost-%,capi python test-attribute testing)

clean:
	$(CARGO) clean
	rm -rf xclbin/sw_emu xclbin/hw_emu xclbin/rehearsal

setup:
	@scripts/setup.sh

# AMD's ap_int.h. If it cannot be fetched, the tests that need it say so.
headers: setup
	-$(CARGO) run --locked -- setup

xclhost: setup
	$(CARGO) build --locked --profile $(RUN_PROFILE) --bin xclhost

# This file changes only when PLATFORM or RTL does, and then the images are built again.
$(OUT)/platform: FORCE
	@mkdir -p $(@D)
	@echo '$(PLATFORM) $(RTL)' | cmp -s - $@ || echo '$(PLATFORM) $(RTL)' > $@

.SECONDEXPANSION:
$(OUT)/%.xclbin: $$(foreach w,$$(call parts,$$*),$$(call sources,$$w) xclbin/$$w.cfg) hw/beats.h $(OUT)/platform | xclhost
	$(BUILD_MODE) "$(XCLHOST)" build $(filter %.cpp %.sv %.xml,$^) \
	    $(foreach w,$(call parts,$*),$(addprefix --kernel ,$(or $(KERNELS_$w),$w))) \
	    $(addprefix --config ,$(filter %.cfg,$^)) \
	    --target $(TARGET) --platform '$(PLATFORM)' -o $@
