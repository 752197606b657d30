# The steps of a restore that need etcd's programs or its volume. Each can be run again after a kill.
set -eu
report=$PWD/report
id=$2
earlier=data/before-$id

# The operator reads the report.
fail() {
  echo "$1" | tee "$report" >&2
  exit 1
}

# Runs a command, and reports its last words if it fails.
must() {
  output=$("$@" 2>&1) || fail "$1 failed: $(echo "$output" | tail -n 1 | cut -c 1-400)"
}

ctl() {
  etcdctl --endpoints=unix://localhost:2379 --command-timeout=30m "$@"
}

# Makes work/new/member from the snapshot.
unpack() {
  tool=etcdctl
  if command -v etcdutl >/dev/null; then tool=etcdutl; fi
  set --
  outcome=restored
  if $tool snapshot restore --help | grep -q bump-revision; then
    # Counted from the clock, since clients have also seen the revisions of earlier restores.
    must $tool snapshot status snapshot.db
    revision=$(echo "$output" | awk -F ', ' '/^[0-9a-f]+, / { print $2 }')
    bump=$(($(date +%s) * 100000 - revision))
    set -- --mark-compacted --bump-revision=$((bump > 0 ? bump : 1000000000))
    outcome=bumped
  fi
  must $tool snapshot restore snapshot.db --data-dir=new --name="$MEMBER" --initial-cluster="$MEMBER=$PEER_URL" \
    --initial-advertise-peer-urls="$PEER_URL" --initial-cluster-token="$id" "$@"
  rm snapshot.db
}

# Deletes the objects of a resource whose keys match a pattern, unless a request still asks for them.
revoke() {
  must ctl get --prefix --keys-only "$root/$1"
  for key in $(echo "$output" | grep "$2" || true); do
    case " ${KEPT:-} " in
      *" ${key##*/} "*) ;;
      *) must ctl del "$key" ;;
    esac
  done
}

# Edits the data on an etcd that no client can reach, so that nothing which was revoked ever serves.
prepare() {
  set -f
  etcd --data-dir=new --name="$MEMBER" --quota-backend-bytes=100000000000 --max-request-bytes=4194304 \
    --listen-client-urls=unix://localhost:2379 --advertise-client-urls=unix://localhost:2379 \
    --listen-peer-urls=unix://localhost:2380 >etcd.log 2>&1 &
  server=$!
  trap 'kill $server 2>/dev/null' EXIT
  until ctl --command-timeout=2s get health >/dev/null 2>&1; do
    kill -0 $server 2>/dev/null || fail "etcd does not start on the snapshot: $(tail -n 1 etcd.log | cut -c 1-400)"
    sleep 1
  done
  must ctl alarm disarm
  # The objects, encrypted with the Cluster's present keys. They come first, since each must still exist.
  number=0
  while [ -e rewrites-$number ]; do
    must ctl txn <rewrites-$number
    rm rewrites-$number
    number=$((number + 1))
  done
  root=/$(cat prefix)
  revoke secrets/kube-system/ /bootstrap-token-
  for resource in serviceaccounts/kube-system/ clusterrolebindings/ rolebindings/; do
    revoke $resource /trefoil-kubeconfig-
  done
  if [ "$IS_CLONE" = true ]; then
    for resource in minions csinodes leases/kube-node-lease certificatesigningrequests; do
      must ctl del --prefix "$root/$resource/"
    done
  fi
  # The ConfigMaps that would give pods other CAs than the Cluster has now. In a clone, also the tokens of service
  # accounts, which the source has signed, and the leases of its API servers.
  for key in $(cat deletions); do
    must ctl del "$key"
  done
  # The API server only adds to this, and add-ons would go on trusting a retired CA, or a clone's source's.
  must ctl del "$root/configmaps/kube-system/extension-apiserver-authentication"
  must ctl del trefoil-earlier-data
  # A database that was full is mostly history, and would be full again at once.
  must ctl put trefoil-restored "$id" --write-out=fields
  must ctl compaction --physical "$(echo "$output" | awk '/"Revision"/ { print $3 }')"
  must ctl defrag
  trap - EXIT
  kill $server
  wait $server || true
  size=$(wc -c <new/member/snap/db)
  [ "$size" -lt "$QUOTA" ] ||
    fail "the data has $((size >> 20)) MiB and etcd's quota is $((QUOTA >> 20)) MiB: raise storage.etcd.persistence.size"
}

swap() {
  rm -rf data/restored
  # The second `rm` makes room for the member that goes on with its earlier data.
  must sh -c 'cp -R work/new/member data/restored || { rm -rf data/restored; exit 1; }'
  sync
  if [ ! -e "$earlier" ] && [ "$IS_INITIAL" = false ]; then
    must mkdir -p data/member
    must mv data/member "$earlier"
  fi
  rm -rf data/member
  must mv data/restored data/member
}

# The member's start script waits for this word, and answers when the earlier data has gone.
clean() {
  set -- etcdctl --endpoints="$URL" --cacert=etcd/ca.crt --cert=etcd/client.crt --key=etcd/client.key
  for _ in $(seq 60); do
    must "$@" get --print-value-only trefoil-earlier-data
    case $output in
      *gone*) return ;;
      *discard*) ;;
      *) must "$@" put trefoil-earlier-data discard ;;
    esac
    sleep 1
  done
  fail "the member has not deleted it yet, and does so at its next start"
}

outcome=done
case $1 in
  try | load)
    cd work
    unpack
    prepare
    cd "${report%/*}"
    if [ "$1" = load ]; then swap; fi
    ;;
  revert)
    must rm -rf data/restored
    if [ -e "$earlier" ]; then
      must rm -rf data/member
      must mv "$earlier" data/member
    fi
    ;;
  clean) clean ;;
esac
sync
echo $outcome >"$report"
