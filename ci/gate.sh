#!/bin/bash
# Usage: gate.sh check|merge
# All the logic of the GitHub action and the GitLab template. docs/ci.md lists its variables.
set -uo pipefail

out=${PAYTWICE_CI_OUT:-paytwice-out}
shard=${PAYTWICE_CI_SHARD:-}
inconclusive=${PAYTWICE_CI_INCONCLUSIVE:-fail}
paytwice=${PAYTWICE_CI_BINARY:-}

exit_with_usage_error() {
	echo "paytwice: $*" >&2
	exit 2
}

# Removes an earlier run's verdict from directory $1, because this script can fail before paytwice starts.
# A user-owned file matches no signature. summary.md is removed by paytwice, whose checksum detects edits.
remove_verdict() {
	local entry
	for entry in 'report.json:^  "checklist": ' 'junit.xml:<testsuite name="paytwice ' 'report.html:<title>[A-Z]*: paytwice '; do
		if grep -qs -- "${entry#*:}" "$1/${entry%%:*}"; then
			rm -- "$1/${entry%%:*}"
		fi
	done
}

remove_verdict "$out"

# GitLab sets CI_NODE_* for `parallel: N`, whose jobs are named "job 1/3", and also for `parallel: matrix`,
# whose jobs are named "job: [a, b]" and each run an unsharded check.
if [[ -z $shard && ${CI_JOB_NAME:-} == *" ${CI_NODE_INDEX:-0}/${CI_NODE_TOTAL:-0}" && $CI_NODE_TOTAL != 1 ]]; then
	shard=$CI_NODE_INDEX/$CI_NODE_TOTAL
fi
[[ ${1:-} != merge ]] || shard=
[[ -z $shard || $shard =~ ^[0-9]+/[0-9]+$ ]] || exit_with_usage_error "shard: expected I/N, such as 2/3, got '$shard'"
if [[ -n $shard ]]; then
	out=$out/shard-${shard%/*}
	remove_verdict "$out"
fi

[[ ${1:-} == check || ${1:-} == merge ]] || exit_with_usage_error "command: expected check or merge, got '${1:-}'"
[[ $inconclusive == fail || $inconclusive == warn ]] || exit_with_usage_error "inconclusive: expected fail or warn, got '$inconclusive'"

read -r -d '' -a extra_args <<<"${PAYTWICE_CI_ARGS:-}"
for arg in ${extra_args[@]+"${extra_args[@]}"}; do
	[[ ${arg%%=*} != --shard ]] || exit_with_usage_error "args contains --shard, so a partial check would count as a pass; use the shard setting"
done

# GitHub has no job that runs after all others. The GitLab template has such a job, which requires the merge.
workflows=${GITHUB_WORKSPACE:-}/.github
if [[ -n $shard && -n ${GITHUB_ACTIONS:-} && -d $workflows/workflows ]]; then
	grep -rqE '^[^#]*(command: *.?merge|gate\.sh.? merge|paytwice.? report )' "$workflows" ||
		exit_with_usage_error "shard $shard checks only part of the target, and no workflow in .github has a step with 'command: merge'"
fi

if [[ -z $paytwice ]]; then
	# Built from the checkout that this script is in, so both have the same version.
	bin=$(mktemp -d) || exit 2
	trap 'rm -rf "$bin"' EXIT
	paytwice=$bin/paytwice
	CGO_ENABLED=0 go build -C "$(dirname "$0")/.." -o "$paytwice" ./cmd/paytwice ||
		exit_with_usage_error "can't build paytwice: install Go, or set PAYTWICE_CI_BINARY"
fi

if [[ $1 == merge ]]; then
	shopt -s nullglob
	shards=("$out"/shard-*/)
	((${#shards[@]})) || exit_with_usage_error "$out has no shard-* directory to merge"
	args=(report --out "$out" -- "${shards[@]%/}")
else
	args=(check)
	if [[ -n $shard ]]; then
		args+=(--shard "$shard")
	fi
	args+=(${extra_args[@]+"${extra_args[@]}"} --out "$out" -- "${PAYTWICE_CI_TARGET:-paytwice.yaml}")
fi

if [[ -n ${GITHUB_ACTIONS:-} ]]; then
	# The output contains text from the service, which must not be read as workflow commands.
	resume_token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	echo "::stop-commands::$resume_token"
fi
"$paytwice" "${args[@]}"
status=$?
[[ -z ${GITHUB_ACTIONS:-} ]] || echo "::$resume_token::"

if ((status == 0)) && [[ ! -f $out/report.json ]]; then
	echo "paytwice: $out has no report.json, so nothing was checked; remove --dry-run or --help from args" >&2
	status=2
fi
case $status in
0) if [[ -n $shard ]]; then verdict=partial; else verdict=pass; fi ;;
1) verdict=violation ;;
3) verdict=inconclusive ;;
*) verdict=error ;;
esac
[[ -z ${GITHUB_OUTPUT:-} ]] || echo "verdict=$verdict" >>"$GITHUB_OUTPUT"
if [[ -n ${GITHUB_STEP_SUMMARY:-} && -z $shard && $verdict != error ]]; then
	cat -- "$out/summary.md" >>"$GITHUB_STEP_SUMMARY"
fi

if [[ $verdict == partial ]]; then
	echo "paytwice: shard $shard found no violation; the merge of all shards determines the verdict"
elif [[ $verdict == inconclusive && $inconclusive == warn ]]; then
	echo "${GITHUB_ACTIONS:+::warning::}paytwice: the check is inconclusive"
	exit 0
fi
exit "$status"
