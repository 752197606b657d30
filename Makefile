TARGET := $(or $(CARGO_TARGET_DIR),target)
IMAGE ?= trefoil:$(shell sed -n 's/^appVersion: //p' charts/trefoil/Chart.yaml)

# Scenarios mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 7
# The pods of more would request more than a node with two cores has.
NODE_THREADS ?= 4
# These run beside the node tier, whose pods are probed for as long as it lasts.
WORKLOAD_THREADS ?= 5

# An optimised Trefoil takes minutes longer to build, so only `test-all` asks for one.
OPT_LEVEL ?= 0
TEST = cargo test --locked --workspace --no-fail-fast --config profile.dev.opt-level=$(OPT_LEVEL)
# Every Go program has a thread that wakes thousands of times a second. Timers that may be 2 ms late spare most of that.
SCENARIOS = echo 2000000 >/proc/self/timerslack_ns; $(TEST) --test scenarios --
# They take long, so they start together instead of at the end of a longer list.
UPGRADES := upgrade::from_
# Their scenarios wait more than they compute, since few of them host a control plane.
WORKLOADS := manager:: node_count_scaler:: render:: united_deployment::
# A scenario's tier is the start of its name. These are the tiers that lack what they need, and show as ignored.
LACKING := $(if $(TREFOIL_LAB_K0S),,::on_real_k0s_) $(if $(TREFOIL_UPSTREAM),,upstream_) \
	$(if $(filter 1.30% 1.31% 1.32% 1.33%,$(KUBERNETES_VERSION)),::since_1_34_)
SKIP_LACKING := $(addprefix --skip ,$(LACKING))
API_TIER := --include-ignored --skip ::on_a_node_ --skip ::on_real_k0s_ --skip $(UPGRADES) $(SKIP_LACKING)

.PHONY: demo test test-all test-unit test-api test-workloads test-clusters test-node test-upgrade lint crds image bench

demo: ## Run Trefoil and the examples on a throwaway local cluster
	@cargo build --locked --workspace --bins
	@$(TARGET)/debug/demo

test: test-unit ## Run the unit tests, the simulations and one story of each kind. It needs no root
	$(SCENARIOS) ::story_ $(LACKING)

# Hosted control planes cost processor time for as long as they run, so those of the two tiers do not run together.
# The unit tests take the time that the last scenarios leave.
test-all: export OPT_LEVEL = 1
test-all: ## Run every test, in two lanes. It needs root
	$(TEST) --no-run
	$(if $(strip $(LACKING)),$(SCENARIOS) $(LACKING))
	$(MAKE) --jobs=2 --keep-going test-node test-workloads test-clusters test-upgrade test-unit

test-unit: ## Run the unit tests and the simulations
	nice -n 19 $(TEST) --lib --bins

test-api: ## Run the scenarios that need no root, apart from the upgrades
	$(SCENARIOS) $(API_TIER)

test-workloads: ## Run the part of test-api that is about scalers, UnitedDeployments and the manager
	$(SCENARIOS) $(API_TIER) --test-threads=$(WORKLOAD_THREADS) $(WORKLOADS)

test-clusters: ## Run the rest of test-api
	$(SCENARIOS) $(API_TIER) $(addprefix --skip ,$(WORKLOADS))

test-node: ## Run the scenarios that have a real node
	$(SCENARIOS) --ignored --test-threads=$(NODE_THREADS) ::on_a_node_ ::on_real_k0s_ $(SKIP_LACKING)

test-upgrade: ## Run the upgrades from each release
	$(SCENARIOS) $(UPGRADES)

lint: ## Check formatting and run clippy
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

crds: ## Regenerate the CRD files and the field reference from the Rust types, and install.yaml from the chart
	TREFOIL_UPDATE=1 cargo test --workspace --test scenarios -- manager::crd_files manager::field_reference
	TREFOIL_UPDATE=1 cargo test --workspace --test scenarios the_plain_manifest

# Packed relocations save memory, but need glibc 2.36. So a plain `cargo build` leaves them out.
RELEASE := RUSTFLAGS=-Clink-arg=-Wl,-z,pack-relative-relocs cargo build --locked --release --workspace --bin trefoil

image: ## Pack the release binary into a loadable image archive, with no Docker engine
	$(RELEASE) --bin image
	$(TARGET)/release/image $(TARGET)/release/trefoil '$(IMAGE)' $(TARGET)/trefoil-image.tar

bench: ## Measure speed and memory on the release build
	$(RELEASE) --bin bench
	$(TARGET)/release/bench $(BENCH)
