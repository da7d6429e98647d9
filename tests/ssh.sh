#!/usr/bin/env bash
# A worker behind a real sshd on loopback.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f user_key
port=$(free_port)
cat >sshd_config <<END
ListenAddress 127.0.0.1:$port
HostKey $PWD/host_key
AuthorizedKeysFile $PWD/user_key.pub
PasswordAuthentication no
StrictModes no
PidFile none
END
((EUID != 0)) || mkdir -p /run/sshd
/usr/sbin/sshd -D -e -f sshd_config 2>sshd.log &
daemons+=($!)
echo "[127.0.0.1]:$port $(<host_key.pub)" >known_hosts
ssh="ssh -F none -T -i user_key -o BatchMode=yes -o UserKnownHostsFile=known_hosts -p $port 127.0.0.1"
wait_until eval "$ssh true"

# The "board" has only the worker and its plugins.
mkdir board
cp "$build_dir"/{bin/opconform-worker,lib/opconform/cpu.so,tests/misbehaving.so} board
launcher="$ssh 'cd $PWD/board && ./opconform-worker'"
"$opconform" run "$source_dir/cases/founding" --plugin cpu --launcher "$launcher" --out report
grep -q 'PASSED: 36 pass' report/summary.md

echo '{"op": "Relu", "precisions": ["fp32"], "inputs": [{"shape": [4, 6]}]}' >relu.json
misbehave() {
  "$opconform" run relu.json --plugin board/misbehaving.so --launcher "$launcher" --out report "$@"
}
expect_exit 1 misbehave --option does=crash
grep -q '"verdict":"crash".*"signal":"SIGSEGV","log":"about to <crash>' report/results.jsonl

misbehave --option does=cuts_link --reset "$ssh rm $PWD/board/is-broken"
grep -q '"verdict":"pass".*"interruptions":\["the link was lost' report/results.jsonl

expect_exit 1 misbehave --option does=hang --timeout 1 --no-rerun
grep -q '"verdict":"timeout"' report/results.jsonl
is_gone() { [[ $(ps -o stat= -p "$1") != [RSD]* ]]; }
read -r worker child <board/pids
wait_until is_gone "$worker"
wait_until is_gone "$child"
