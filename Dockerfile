# `make image` builds an equivalent image with no Docker engine.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN RUSTFLAGS=-Clink-arg=-Wl,-z,pack-relative-relocs cargo build --release --locked --package trefoil

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/trefoil /usr/local/bin/trefoil
# A number, so that the kubelet can tell that the user is not root.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/trefoil"]
CMD ["run"]
