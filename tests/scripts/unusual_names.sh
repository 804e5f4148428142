#!/bin/bash
# Runs avpc and avp-run where every directory, the policy, a file that it uses and the signing key
# are named after the content of the file `name`.
name=$(cat name)
mkdir -p "$name/$name" "$name.work/kept"
workspace=$PWD/$name.work
cd "$name" || exit
echo data >"$name/file"
mv ../policy "$name.avpol"
mv ../part "$name.part"
policy=$PWD/$name.avpol
out=$name.out

avpc fmt "$policy"
avpc compile "$policy" -o "$out"
avpc sign --new-key "$name.key" >/dev/null
avpc sign "$out" --key "$name.key"
avpc verify "$out" --key "$name.key.pub" >/dev/null
avpc diff "$out" "$policy"

# shellcheck disable=SC2016
command='test "$PWD" = "$HOME"; cat "$0/file"; echo new >made; touch kept/x 2>&- || echo no'
settings=(--set workspace="$workspace" --set data="$name")
avp-run "$out/policy.avpb" p "${settings[@]}" -- sh -ec "$command" "$PWD/$name"
avpc run "$policy" p "${settings[@]}" -- cat made
echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "show"}}' |
	avpc mcp "$policy" s --workspace "$workspace" 2>/dev/null | grep -o '"text":"new'

avpc up "$policy" --no-start
for directory in "$out" .compiled/d; do
	(cd "$directory" && docker compose config --format json) | python3 "$scripts/check_volumes.py"
done
