# Starts etcd with this script's arguments, once it is safe to.
set -u
trap 'exit 143' TERM
peer_url="https://$POD_NAME.$SVC_NAME:2380"
authority=${ETCDCTL_CACERT:-}
copy=${authority%/*}

# The Secrets may be put right one by one. So until this member serves, it follows the certificates of its own CA.
follow_certificates() {
  while sleep 5 && ! etcdctl get health --command-timeout=4s; do
    [ "$(cat "$MOUNTED_PKI/ca.crt")" != "$(cat "$authority")" ] ||
      cp -f "$MOUNTED_PKI"/server.* "$MOUNTED_PKI"/peer.* "$copy"
  done
}

if [ -n "${MOUNTED_PKI:-}" ]; then
  (umask 077 && mkdir -p "$copy") && cp -f "$MOUNTED_PKI"/* "$copy" || exit 1
  follow_certificates >/dev/null 2>&1 &
fi
refuse_dropped_keys "$authority"
refuse_replaced_keys "$copy"

has_data() {
  ls "$DATA_DIR"/member/wal/*.wal >/dev/null 2>&1
}

# Asks the other members about the one with this pod's address.
look_up() {
  members=$(ETCDCTL_ENDPOINTS="https://$SVC_NAME:2379" etcdctl member list \
    --dial-timeout=2s --command-timeout=2s 2>/dev/null | tr -d ' ')
  entry=$(echo "$members" | grep -F ",$peer_url,")
  id=$(echo "$entry" | cut -d, -f1)
  state=$(echo "$entry" | cut -d, -f2)
  learner=$(echo "$entry" | cut -d, -f6)
}

# The operator reads the termination message.
give_up() {
  echo "$1" >"${TERMINATION_LOG:-/dev/termination-log}"
  echo "$2" >&2
  exit 3
}

# A restore leaves the earlier data here until it says that there is no way back to that.
discard_earlier_data() {
  until [ "$(etcdctl get --print-value-only trefoil-earlier-data)" = discard ]; do sleep 1; done
  rm -rf "$DATA_DIR"/before-* && etcdctl put trefoil-earlier-data gone
}

if ls -d "$DATA_DIR"/before-* >/dev/null 2>&1; then
  discard_earlier_data >/dev/null 2>&1 &
fi

if has_data; then
  look_up
  # A newly admitted learner must not start on what an earlier, removed member left here.
  if [ "$state,$learner" != unstarted,true ] || [ "$(cat "$DATA_DIR/joined-as" 2>/dev/null)" = "$id" ]; then
    exec etcd "$@" --initial-cluster-state=existing --initial-cluster="$POD_NAME=$peer_url"
  fi
elif [ "${FOUNDER:-}" = "$POD_NAME" ]; then
  exec etcd "$@" --initial-cluster-state=new --initial-cluster="$POD_NAME=$peer_url"
else
  echo "The volume is empty. Waiting to be admitted to the cluster." >&2
  unanswered=0
  while look_up; [ "$state" != unstarted ]; do
    # Starting under the old identity would break the promises that it made to the others.
    [ "$state" != started ] || give_up "lost $id" "Member $id has lost its data and must be replaced."
    unanswered=$((unanswered + 1))
    # Exiting would cut short a restore that is being copied in.
    if [ -n "$members" ] || [ -e "$DATA_DIR/snapshot.db" ]; then unanswered=0; fi
    [ $unanswered -lt 10 ] || give_up empty "The volume is empty and there is no cluster to join."
    sleep 1
  done
fi

rm -rf "$DATA_DIR/member" && echo "$id" >"$DATA_DIR/joined-as" || exit 1
cluster=$(echo "$members" | cut -d, -f4 | sed 's|^https://\([^.]*\)\..*|\1=&|' | tr '\n' ,)
exec etcd "$@" --initial-cluster-state=existing --initial-cluster="${cluster%,}"
