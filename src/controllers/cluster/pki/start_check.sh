refuse() {
  echo "$1 See the Cluster's condition Stalled." >&2
  exit 1
}

letters_of() {
  cat "$@" | tr -cd 'A-Za-z0-9+/-'
}

has_trace() {
  for trace in $2; do
    case $1 in *"$trace"*) return 0 ;; esac
  done
  return 1
}

# An old export may have put a key back into a Secret. Each word of DROPPED_KEYS is found in any file with such a key.
refuse_dropped_keys() {
  [ -n "${DROPPED_KEYS:-}" ] || return 0
  if has_trace "$(letters_of "$@")" "$DROPPED_KEYS"; then refuse "A Secret has a key that the Cluster has dropped."; fi
}

# Each line of TRUSTED_KEYS names a file in the directory $1, and then words of which that file must have one.
refuse_replaced_keys() {
  printf '%s\n' "${TRUSTED_KEYS:-}" | while read -r file traces; do
    [ ! -f "$1/$file" ] || has_trace "$(letters_of "$1/$file")" "$traces" ||
      refuse "The key in $file has replaced the Cluster's own with no overlap."
  done || exit 1
}
