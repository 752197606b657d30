TARGET := $(or $(CARGO_TARGET_DIR),target)
IMAGE ?= trefoil:$(shell sed -n 's/^appVersion: //p' charts/trefoil/Chart.yaml)

# Scenarios mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 6

.PHONY: demo test lint crds image bench

demo: ## Run Trefoil and the examples on a throwaway local cluster
	@cargo build --locked --workspace --bins
	@$(TARGET)/debug/demo

test: ## Run every test
	cargo test --locked --workspace --no-fail-fast

lint: ## Check formatting and run clippy
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

crds: ## Regenerate the CRD files from the Rust types, and install.yaml from the chart
	TREFOIL_UPDATE=1 cargo test --test manager crd_files
	TREFOIL_UPDATE=1 cargo test --test install the_plain_manifest

image: ## Pack the release binary into a loadable image archive, with no Docker engine
	cargo build --locked --release --workspace --bin trefoil --bin image
	$(TARGET)/release/image $(TARGET)/release/trefoil '$(IMAGE)' $(TARGET)/trefoil-image.tar

bench: ## Measure speed and memory on the release build
	cargo build --locked --release --workspace --bins
	$(TARGET)/release/bench $(BENCH)
