# An old export may have put a key back into a Secret. Each word of DROPPED_KEYS is found in any file with such a key.
refuse_dropped_keys() {
  [ -n "${DROPPED_KEYS:-}" ] || return 0
  mounted=$(cat "$@" | tr -d ' \t\r\n')
  for trace in $DROPPED_KEYS; do
    case $mounted in *"$trace"*)
      echo "A Secret has a key that the Cluster has dropped. See the Cluster's condition Stalled." >&2
      exit 1
    esac
  done
}
