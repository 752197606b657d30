# Prints the log as it grows. Unlike BusyBox's `tail -F`, it finishes a file that has been rotated away.
log=$1
stopping=
trap 'stopping=true' TERM
pause() {
  sleep 1 &
  wait $!
}
until [ -e "$log" ] || [ "$stopping" ]; do pause; done
while [ -e "$log" ] || [ -z "$stopping" ]; do
  if command exec 3<"$log"; then
    while [ "$log" -ef /proc/self/fd/3 ] && [ -z "$stopping" ]; do
      cat <&3
      pause
    done
    cat <&3
    [ "$log" -ef /proc/self/fd/3 ] && break
  else
    pause
  fi
done
exit 0
